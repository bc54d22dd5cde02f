"""Documentation only: the action plugin of this name does the work."""

DOCUMENTATION = """
module: apply
short_description: Approve and make the staged changes
description:
  - The only action that writes. It shows one plan for the play, holds the gate, and makes the
    changes in order, each recorded in the journal first and guarded by a precondition.
  - Unattended, it takes the plan's digest from E(TF_RUNBOOK_APPROVE) in the environment of
    ansible-playbook, never from a variable. E(TF_RUNBOOK_REASON) goes into the journal.
  - It refuses unless every earlier unconditional step finished on every host, and under
    C(serial), C(run_once), C(ignore_errors), C(failed_when), C(rescue) or any strategy but
    C(linear). With several hosts it needs C(throttle) set to 1.
  - Under C(--check) it computes the plan and its digest and writes nothing.
options:
  min_risk:
    description: Ask for at least the approval of this risk. It never lowers the computed risk.
    type: str
    choices: [low, medium, high]
    default: low
extends_documentation_fragment: tf_runbook.ops.common
"""

EXAMPLES = """
- name: Approve and apply the plan
  tf_runbook.ops.apply:
  throttle: 1
"""

RETURN = """
digest:
  description: The digest of the plan, or null when there is nothing to change.
  type: str
  returned: success
"""
