"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: report
short_description: Print the findings and the plan
description:
  - Prints this host's report. Findings do not fail it; changes that were staged but never
    reached M(tf_runbook.ops.apply) do.
extends_documentation_fragment: tf_runbook.ops.common
"""

EXAMPLES = """
- name: Report
  tf_runbook.ops.report:
  register: result
"""

RETURN = """
report:
  description:
    - The document of C(tf-runbook run -o json) for this host, without its tables, and without
      the changes of a plan that has more than 100.
  type: dict
  returned: success
"""
