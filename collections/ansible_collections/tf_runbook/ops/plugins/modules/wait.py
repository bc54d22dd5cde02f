"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: wait
short_description: Wait for a state of Kubernetes objects
description:
  - It takes the conditions of M(tf_runbook.ops.assert), and stops the run if they do not hold in
    time. Use O(count=0) to wait until objects are gone.
  - Under C(--check) it does nothing.
options:
  max_wait:
    description: How long to wait, with a unit.
    type: str
    default: 5m
extends_documentation_fragment:
  - tf_runbook.ops.kind
  - tf_runbook.ops.choice
  - tf_runbook.ops.expectation
  - tf_runbook.ops.common
"""

EXAMPLES = """
- name: Wait for the rollout
  tf_runbook.ops.wait:
    api_version: apps/v1
    kind: Deployment
    name: web
    condition: Available
"""
