"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: stage_slice_controller
short_description: Stage turning GKE's slice controller add-on on or off
description:
  - It refuses a GKE cluster that is not the kubeconfig's, and refuses to turn the add-on off while
    any Slice exists.
options:
  enabled:
    description: Whether the add-on is to be on.
    type: bool
    required: true
  max_wait:
    description: How long to wait for GKE's operation, with a unit.
    type: str
    default: 20m
extends_documentation_fragment:
  - tf_runbook.ops.gke
  - tf_runbook.ops.common
"""

EXAMPLES = """
- name: Turn the add-on off
  tf_runbook.ops.stage_slice_controller:
    enabled: false
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
