"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: stage_undo
short_description: Stage the inverse of a journalled run
description:
  - It leaves alone any field that has changed since, and lists what cannot be undone. The run's
    own clusters are used, whatever the current context.
options:
  run_id:
    description: The id of a run in the journal, or its start or end.
    type: str
    required: true
extends_documentation_fragment: tf_runbook.ops.common
"""

EXAMPLES = """
- name: Stage the undo
  tf_runbook.ops.stage_undo:
    run_id: 20260301-140500-a263c8
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
