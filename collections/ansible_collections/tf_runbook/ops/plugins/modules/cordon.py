"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: cordon
short_description: Stage the cordon of nodes
description:
  - It only stages; M(tf_runbook.ops.apply) shows the plan and writes. It evicts nothing, so the
    risk is medium.
options:
  cordoned:
    description: False makes the nodes take pods again.
    type: bool
    default: true
extends_documentation_fragment:
  - tf_runbook.ops.choice
  - tf_runbook.ops.common
"""

EXAMPLES = """
- name: Cordon a pool
  tf_runbook.ops.cordon:
    selector: pool=a
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
