"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: partition_list
short_description: List the TPU partitions of one shape
description:
  - Adds a table of the partitions to the report, saying which are free and why the others are
    not.
options:
  shape:
    description: The shape of the partitions.
    type: str
    choices: [2x2x1, 2x2x2, 2x2x4, 2x4x4, 4x4x4]
    default: 4x4x4
extends_documentation_fragment: tf_runbook.ops.common
"""

EXAMPLES = """
- name: List the free sub-slice partitions
  tf_runbook.ops.partition_list:
    shape: 2x2x4
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
