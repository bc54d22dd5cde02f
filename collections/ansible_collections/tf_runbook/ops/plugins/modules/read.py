"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: read
short_description: Read Kubernetes objects of any kind
description:
  - A refused read or an API that is not served is an error, never an empty list.
  - A Secret's data, and values whose names look secret, are replaced by C(<secret>).
extends_documentation_fragment:
  - tf_runbook.ops.kind
  - tf_runbook.ops.choice
  - tf_runbook.ops.common
"""

EXAMPLES = """
- name: Read the pool's nodes
  tf_runbook.ops.read:
    kind: Node
    selector: pool=a
"""

RETURN = """
objects:
  description: The objects that exist.
  type: list
  elements: dict
  returned: success
"""
