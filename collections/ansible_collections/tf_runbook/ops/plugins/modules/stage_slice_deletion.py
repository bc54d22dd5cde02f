"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: stage_slice_deletion
short_description: Stage the deletion of a TPU slice
description:
  - Stages a high-risk change for M(tf_runbook.ops.apply). It refuses while an owner would
    create the slice again, and stages nothing for a slice that is gone or already being
    deleted.
options:
  name:
    description: The name of the Slice. An empty name is an error.
    type: str
    required: true
extends_documentation_fragment: tf_runbook.ops.common
"""

EXAMPLES = """
- name: Stage the deletion
  tf_runbook.ops.stage_slice_deletion:
    name: train-a
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
