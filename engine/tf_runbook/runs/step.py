"""One task on one host: all that an action may do short of `apply`."""

from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from tf_runbook.kube.patches import kubectl_command
from tf_runbook.model.changes import Change, PlannedChange, Proposal, Risk, Selection
from tf_runbook.model.errors import BadInput, GuardRefused, RunbookError
from tf_runbook.model.findings import Diagnosis, Finding
from tf_runbook.model.reading import Reader
from tf_runbook.model.report import Report, Stop
from tf_runbook.model.wording import command
from tf_runbook.runs import logins
from tf_runbook.runs.cache import CachedReader
from tf_runbook.runs.invocation import Invocation, Operator
from tf_runbook.runs.store import Attempted, Connected, Gated, Noted, Staged, Stopped, Store
from tf_runbook.runs.summary import summarise
from tf_runbook.systems.kubernetes.reader import LiveReader
from tf_runbook.systems.kubernetes.transport import Transport


@dataclass
class Step:
    store: Store
    invocation: Invocation
    operator: Operator
    run_id: str
    runbook: str
    ceiling: Risk
    play: str
    host: str
    selection: Selection
    check_mode: bool

    @cached_property
    def transport(self) -> Transport:
        transport = logins.connect(self.store, self.selection, self.run_id)
        self.store.add(Connected(self.host, transport.cluster))
        return transport

    @cached_property
    def reader(self) -> Reader:
        """For diagnoses. A write starts the cache afresh."""
        writes = len(self.store.find(Attempted))
        scope = (self.transport.cluster, self.selection, writes)
        return CachedReader(
            LiveReader(self.transport, may_lag=not writes), self.store.folder, scope
        )

    @cached_property
    def fresh_reader(self) -> Reader:
        """For staging and confirming."""
        return LiveReader(self.transport)

    def note(self, diagnosis: Diagnosis, *, afresh: bool = False) -> list[Finding]:
        findings = [self._aimed(found) for found in diagnosis.findings]
        aimed = Diagnosis(findings=findings, tables=diagnosis.tables)
        self.store.add(Noted(self.host, aimed, afresh))
        return findings

    def stage(self, proposal: Proposal) -> list[Finding]:
        if any(gated.play == self.play for gated in self.store.find(Gated)):
            raise BadInput("A change is staged after apply. An approval covers one play's plan.")
        entries = [
            PlannedChange(
                host=self.host,
                cluster=self.transport.cluster,
                selection=self.selection,
                change=change,
                command=kubectl_command(change, self.selection),
            )
            for change in proposal.changes
        ]
        if entries:
            self.store.add(Staged(self.play, entries))
        return self.note(proposal)

    def applied_changes(self) -> list[Change]:
        """What this play has written to this host's cluster."""
        plan = next((g.plan for g in self.store.find(Gated) if g.play == self.play), None)
        if plan is None:
            return []
        attempts = [attempt for attempt in self.store.find(Attempted) if attempt.play == self.play]
        done = [plan.entries[a.index] for a in attempts if a.outcome.status == "applied"]
        return [e.change for e in done if e.cluster.identity == self.transport.cluster.identity]

    def stop(self, error: RunbookError) -> None:
        """From here on `apply` refuses on every host, whatever Ansible makes of the failure."""
        if isinstance(error, GuardRefused):
            self.note(Diagnosis(findings=[error.finding]))
        self.store.add(Stopped(self.host, Stop(exit_code=error.exit_code, message=str(error))))

    def report(self) -> Report:
        return summarise(self.store.events(), host=self.host)

    def _aimed(self, found: Finding) -> Finding:
        """Point the next command at this cluster, not at the shell's current one."""
        flags = self.selection.flags
        if flags and found.next and found.next.startswith(("kubectl ", "tf-runbook run ")):
            return replace(found, next=f"{found.next} {command(*flags)}")
        return found
