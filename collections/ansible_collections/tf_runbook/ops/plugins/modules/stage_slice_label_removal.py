"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: stage_slice_label_removal
short_description: Stage the removal of the slice labels from all nodes
description:
  - It removes C(gke-tpu-slice) and C(gke-tpu-slice-topology) from every node, and
    C(gke-tpu-topology) only from PROVISION_ONLY nodes. It refuses while any Slice exists.
extends_documentation_fragment: tf_runbook.ops.common
"""

EXAMPLES = """
- name: Remove the labels
  tf_runbook.ops.stage_slice_label_removal:
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
