"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: slice_list
short_description: List all TPU slices
description:
  - Adds a table of the slices to the report, and a finding for each that needs attention.
extends_documentation_fragment: tf_runbook.ops.common
"""

EXAMPLES = """
- name: List the slices
  tf_runbook.ops.slice_list:
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
