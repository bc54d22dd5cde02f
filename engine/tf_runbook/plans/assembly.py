"""From staged changes to one plan."""

from collections.abc import Iterable

from tf_runbook.model.changes import Plan, PlannedChange, Risk, highest
from tf_runbook.model.errors import BadInput


def assemble(staged: Iterable[PlannedChange], *, ceiling: Risk, min_risk: Risk) -> Plan:
    entries: dict[object, PlannedChange] = {}
    for entry in staged:
        # Two inventory hosts can be one cluster.
        first = entries.setdefault((entry.cluster.identity, entry.change.target.uid), entry)
        if first.change != entry.change:
            raise BadInput(
                f"Two different changes are staged for {entry.change.target}, and the first "
                "would void the second. Give each its own play."
            )
    plan = Plan(entries=tuple(entries.values()), min_risk=min_risk)
    computed = highest("low", *(entry.change.risk for entry in plan.entries))
    if highest(computed, ceiling) != ceiling:
        raise BadInput(
            f"The runbook is labelled {ceiling} risk, but its plan is {computed}. "
            "Correct the risk in vars.tf_runbook."
        )
    return plan
