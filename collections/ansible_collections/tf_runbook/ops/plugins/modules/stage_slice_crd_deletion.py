"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: stage_slice_crd_deletion
short_description: Stage the deletion of the Slice CRD
description:
  - Just before the write, the add-on must be off and no Slice may exist.
extends_documentation_fragment:
  - tf_runbook.ops.gke
  - tf_runbook.ops.common
"""

EXAMPLES = """
- name: Delete the CRD
  tf_runbook.ops.stage_slice_crd_deletion:
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
