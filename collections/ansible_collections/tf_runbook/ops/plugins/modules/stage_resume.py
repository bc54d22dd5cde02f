"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: stage_resume
short_description: Stage what is left of a journalled run
description:
  - Each change keeps its guards. The run's own clusters are used, whatever the current context.
options:
  run_id:
    description: The id of a run in the journal, or its start or end.
    type: str
    required: true
extends_documentation_fragment: tf_runbook.ops.common
"""

EXAMPLES = """
- name: Stage the rest
  tf_runbook.ops.stage_resume:
    run_id: 20260301-140500-a263c8
"""

RETURN = """
findings:
  description: What this step added to the report.
  type: list
  elements: dict
  returned: success
"""
