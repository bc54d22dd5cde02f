"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: stage_slice_retry
short_description: Stage retries for a TPU slice that failed to form
description:
  - Stages a medium-risk change for M(tf_runbook.ops.apply) that sets the annotation
    C(slice.gke.io/retry-on-failure). Without it, SliceCreationFailed is final.
options:
  name:
    description: The name of the Slice. An empty name is an error.
    type: str
    required: true
extends_documentation_fragment: tf_runbook.ops.common
"""

EXAMPLES = """
- name: Let the controller retry
  tf_runbook.ops.stage_slice_retry:
    name: train-a
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
