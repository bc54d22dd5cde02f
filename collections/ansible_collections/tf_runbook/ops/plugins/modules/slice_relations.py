"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: slice_relations
short_description: Show a TPU slice's owner, pods and events
description:
  - A part that cannot be read becomes a finding of unknown severity, and the rest still runs.
options:
  name:
    description: The name of the Slice. An empty name is an error.
    type: str
    required: true
  show:
    description: What to look up.
    type: list
    elements: str
    choices: [owner, pods, events]
    default: [owner, pods, events]
extends_documentation_fragment: tf_runbook.ops.common
"""

EXAMPLES = """
- name: Find the owner
  tf_runbook.ops.slice_relations:
    name: train-a
    show: [owner]
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
