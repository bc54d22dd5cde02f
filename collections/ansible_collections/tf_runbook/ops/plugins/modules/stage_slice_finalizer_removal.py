"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: stage_slice_finalizer_removal
short_description: Stage the removal of a stuck TPU slice's finalizer
description:
  - Stages a high-risk change for M(tf_runbook.ops.apply) that removes the slice controller's
    finalizer and no other. It refuses unless the slice's deletion has hung.
options:
  name:
    description: The name of the Slice. An empty name is an error.
    type: str
    required: true
  min_stuck:
    description: How long the deletion must have hung, by the API server's clock.
    type: str
    default: 10m
extends_documentation_fragment: tf_runbook.ops.common
"""

EXAMPLES = """
- name: Stage the finalizer's removal
  tf_runbook.ops.stage_slice_finalizer_removal:
    name: train-a
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
