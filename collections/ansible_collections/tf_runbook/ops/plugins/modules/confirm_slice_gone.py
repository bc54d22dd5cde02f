"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: confirm_slice_gone
short_description: Confirm that a deleted TPU slice is gone
description:
  - Reads the slice again, and reports that it is gone, what still holds it, or that a new slice
    has taken its name. It does nothing under C(--check), or for a slice that is not being
    deleted.
options:
  name:
    description: The name of the Slice. An empty name is an error.
    type: str
    required: true
  max_wait:
    description: How long to wait. The wait ends sooner once the teardown is ten minutes old.
    type: str
    default: "0"
extends_documentation_fragment: tf_runbook.ops.common
"""

EXAMPLES = """
- name: Wait for the teardown
  tf_runbook.ops.confirm_slice_gone:
    name: train-a
    max_wait: 10m
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
