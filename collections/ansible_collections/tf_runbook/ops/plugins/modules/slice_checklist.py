"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: slice_checklist
short_description: Run the failure checklist on a TPU slice
description:
  - Finds the slice's nodes by partition label and checks them. It reports nothing on a slice
    that does not exist; M(tf_runbook.ops.slice_state) does.
options:
  name:
    description: The name of the Slice. An empty name is an error.
    type: str
    required: true
  checks:
    description:
      - V(count) compares the number of partitions with the topology, V(exist) looks for each
        partition and its nodes, and V(healthy) reads their state.
      - V(conflict) looks for other slices on the same nodes, V(reservation) for mixed
        reservations or blocks, and V(ready) for nodes that take no pods.
    type: list
    elements: str
    choices: [count, exist, healthy, conflict, reservation, ready]
    default: [count, exist, healthy, conflict, reservation, ready]
extends_documentation_fragment: tf_runbook.ops.common
"""

EXAMPLES = """
- name: Look for other slices on its nodes
  tf_runbook.ops.slice_checklist:
    name: train-a
    checks: [conflict]
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
