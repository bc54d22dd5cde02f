"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: slice_state
short_description: Report a TPU slice's state
description:
  - Reports the reason of the Slice's Ready condition, what it means, how long it has lasted,
    and whether its deletion hangs.
options:
  name:
    description: The name of the Slice. An empty name is an error.
    type: str
    required: true
  absent_ok:
    description: Report a missing slice as information, not as an error.
    type: bool
    default: false
extends_documentation_fragment: tf_runbook.ops.common
"""

EXAMPLES = """
- name: Read the slice
  tf_runbook.ops.slice_state:
    name: train-a
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
