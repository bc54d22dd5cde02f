"""The `apply` step. The first host to arrive gates the whole plan; each then writes its part."""

from collections.abc import Sequence
from contextlib import suppress

from tf_runbook.model.changes import Plan, PlannedChange, Risk, Selection
from tf_runbook.model.errors import ChangeFailed, Refused, RunbookError
from tf_runbook.model.report import Outcome
from tf_runbook.plans.assembly import assemble
from tf_runbook.plans.execution import Execution
from tf_runbook.plans.gate import approve
from tf_runbook.plans.journal import Decided, Journal, Planned, who_runs_this
from tf_runbook.plans.preconditions import check_preconditions
from tf_runbook.runs import logins
from tf_runbook.runs.step import Step
from tf_runbook.runs.store import Approved, Attempted, Gated, Staged, Stopped
from tf_runbook.runs.summary import summarise
from tf_runbook.systems.kubernetes.transport import Transport


class StoppedEarlier(Refused):
    """Its cause is in the report already."""


def apply(step: Step, hosts: Sequence[str], min_risk: Risk) -> int:
    """Returns the number of changes that this host made, or would make under `--check`."""
    with step.store.lock("gate"):
        require_no_stop(step)
        gated = next((g for g in step.store.find(Gated) if g.play == step.play), None)
        gated = gated or _hold_gate(step, hosts, min_risk)
        own = [(i, entry) for i, entry in enumerate(gated.plan.entries) if entry.host == step.host]
        if own and not step.check_mode:
            if Approved(step.play) not in step.store.find(Approved):
                raise Refused("The plan was not approved.")
            _write(step, gated.plan_id, own)
        return len(own)


def require_no_stop(step: Step) -> None:
    if stopped := step.store.find(Stopped):
        first = stopped[0]
        raise StoppedEarlier(f"Stopped after a failure on {first.host}: {first.stop.message}")


def _hold_gate(step: Step, hosts: Sequence[str], min_risk: Risk) -> Gated:
    staged = [
        e for event in step.store.find(Staged) if event.play == step.play for e in event.entries
    ]
    staged.sort(key=lambda entry: hosts.index(entry.host))
    plan = assemble(staged, ceiling=step.ceiling, min_risk=min_risk)
    _check_whole_plan(step, plan)
    gated = Gated(step.play, str(len(step.store.find(Gated)) + 1), plan)
    step.store.add(gated)
    if not plan.entries:
        return gated
    journal = Journal(step.run_id)
    planned = Planned(
        plan_id=gated.plan_id,
        run_id=step.run_id,
        runbook=step.runbook,
        who=who_runs_this(),
        reason=step.invocation.reason,
        digest=plan.digest,
        risk=plan.risk,
        plan=plan,
    )
    if step.check_mode:
        with suppress(ChangeFailed):  # A preview works on a read-only machine too.
            journal.append(planned, Decided(plan_id=gated.plan_id, decision="checked"))
        return gated
    # Before the question, so that nobody approves a plan that cannot be recorded.
    journal.append(planned)
    try:
        report = summarise(step.store.events())
        method = approve(plan, step.invocation.offer, lambda text: step.operator.ask(text, report))
        if method.startswith("typed"):  # Any other approval took no time since the last read.
            _check_whole_plan(step, plan)
    except RunbookError as error:
        with suppress(ChangeFailed):
            journal.append(Decided(plan_id=gated.plan_id, decision="refused", detail=str(error)))
        raise
    journal.append(Decided(plan_id=gated.plan_id, decision="approved", detail=method))
    step.store.add(Approved(step.play))
    return gated


def _check_whole_plan(step: Step, plan: Plan) -> None:
    # New connections each time: an idle one does not outlast a long wait at the prompt.
    transports: dict[Selection, Transport] = {}
    for entry in plan.entries:
        if entry.selection not in transports:
            transports[entry.selection] = _connect(step, entry)
        check_preconditions(transports[entry.selection], entry.change)


def _connect(step: Step, entry: PlannedChange) -> Transport:
    transport = logins.connect(step.store, entry.selection, step.run_id)
    if transport.cluster.identity != entry.cluster.identity:
        raise Refused(f"The kubeconfig no longer points at {entry.cluster.server}.")
    return transport


def _write(step: Step, plan_id: str, own: list[tuple[int, PlannedChange]]) -> None:
    def on_outcome(index: int, outcome: Outcome) -> None:
        step.store.add(Attempted(step.play, index, outcome))

    executions: dict[Selection, Execution] = {}
    for index, entry in own:
        if entry.selection not in executions:
            executions[entry.selection] = Execution(
                _connect(step, entry),
                Journal(step.run_id),
                plan_id,
                step.operator.is_present,
                on_outcome,
            )
        step.operator.step(f"{entry.change.target}: {entry.change.summary}")
        executions[entry.selection].make(index, entry.change)
