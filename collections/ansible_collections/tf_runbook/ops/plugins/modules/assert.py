"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: assert
short_description: Require a state of Kubernetes objects
description:
  - Before M(tf_runbook.ops.apply) it is a guard. A failure refuses the plan, and it is checked
    again before each change that is staged after it, up to the plan's first change to the same
    kind.
  - Anywhere else a failure is an error finding, and the run goes on.
extends_documentation_fragment:
  - tf_runbook.ops.kind
  - tf_runbook.ops.choice
  - tf_runbook.ops.expectation
  - tf_runbook.ops.common
"""

EXAMPLES = """
- name: Require three Ready nodes
  tf_runbook.ops.assert:
    kind: Node
    selector: pool=b
    condition: Ready
    min_count: 3
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
