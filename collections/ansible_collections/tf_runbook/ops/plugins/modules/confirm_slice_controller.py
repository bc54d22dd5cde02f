"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: confirm_slice_controller
short_description: Confirm that the slice controller is on, or off and cleared away
description:
  - It reads GKE and the cluster again. Anything left is an error finding.
options:
  enabled:
    description: Whether the add-on is to be on.
    type: bool
    required: true
extends_documentation_fragment:
  - tf_runbook.ops.gke
  - tf_runbook.ops.common
"""

EXAMPLES = """
- name: Confirm the result
  tf_runbook.ops.confirm_slice_controller:
    enabled: false
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
