"""Every finding id."""

from tf_runbook.model.errors import BadInput
from tf_runbook.model.findings import FindingKind
from tf_runbook.model.wording import did_you_mean
from tf_runbook.runs import kinds as run_kinds
from tf_runbook.slices import kinds as slice_kinds
from tf_runbook.verify.registry import RULES

KINDS = {kind.id: kind for kind in (*slice_kinds.KINDS, *RULES.values(), *run_kinds.KINDS)}


def find_kind(finding_id: str) -> FindingKind:
    if finding_id not in KINDS:
        hint = did_you_mean(finding_id, KINDS) or " `tf-runbook explain` lists them all."
        raise BadInput(f"There is no finding {finding_id!r}.{hint}")
    return KINDS[finding_id]
