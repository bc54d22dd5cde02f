"""Making approved changes: check, record the intent, write, record the outcome."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from tf_runbook.model.changes import Change
from tf_runbook.model.errors import ChangeFailed, Refused, RunbookError, Unreadable
from tf_runbook.model.report import Outcome
from tf_runbook.plans.journal import Ended, Intended, Journal
from tf_runbook.plans.preconditions import check_preconditions, has_taken_effect
from tf_runbook.plans.signals import deferred_signals
from tf_runbook.systems.kubernetes.transport import Transport
from tf_runbook.systems.kubernetes.writer import Answer, write

_MOST_ATTEMPTS = 5


@dataclass
class Execution:
    transport: Transport
    journal: Journal
    plan_id: str
    is_attended: Callable[[], bool]
    """False once whoever started the run has died or called it off."""
    on_outcome: Callable[[int, Outcome], None]

    def make(self, index: int, change: Change) -> None:
        for attempt in count(1):
            version = check_preconditions(self.transport, change)
            audit_id = f"{self.journal.run_id}-{self.plan_id}.{index + 1}.{attempt}"
            with deferred_signals() as interrupts:
                self._require_attended(interrupts)
                outcome = self._attempt(index, change, version, audit_id, interrupts)
            if outcome.status == "applied":
                return
            if outcome.status == "failed":
                raise ChangeFailed(f"The change to {change.target} failed: {outcome.detail}")
            if attempt == _MOST_ATTEMPTS:
                raise Refused(f"{change.target} kept changing between the check and the write.")

    def _attempt(
        self, index: int, change: Change, version: str, audit_id: str, interrupts: list[int]
    ) -> Outcome:
        intent = Intended(
            plan_id=self.plan_id,
            index=index,
            audit_id=audit_id,
            resource_version=version,
            edits=change.edits,
        )
        self.journal.append(intent)
        # Stands if this process is killed before the answer.
        unanswered = "No answer was recorded; the write may have been made."
        self.on_outcome(index, Outcome(status="failed", detail=unanswered, audit_id=audit_id))

        def before_retry() -> None:
            check_preconditions(self.transport, change)
            self._require_attended(interrupts)

        try:
            self._require_attended(interrupts)
            answer = write(
                self.transport,
                change,
                resource_version=version,
                audit_id=audit_id,
                before_retry=before_retry,
            )
        except RunbookError as error:
            self._record(index, Outcome(status="skipped", detail=str(error), audit_id=audit_id))
            raise
        outcome = self._outcome(change, answer, audit_id)
        self._record(index, outcome)
        return outcome

    def _outcome(self, change: Change, answer: Answer, audit_id: str) -> Outcome:
        if answer.result == "done":
            return Outcome(status="applied", audit_id=audit_id)
        if answer.result == "outdated":
            detail = "The object changed first, so the server did not make the write."
            return Outcome(status="skipped", detail=detail, audit_id=audit_id)
        if answer.result == "rejected":
            return Outcome(status="failed", detail=answer.detail, audit_id=audit_id)
        try:
            if has_taken_effect(self.transport, change):
                detail = "The answer was lost, but a new read shows the change."
                return Outcome(status="applied", detail=detail, audit_id=audit_id)
            doubt = "A new read does not show the change, but it may yet be made."
        except Unreadable:
            doubt = "The write may have been made."
        return Outcome(status="failed", detail=f"{answer.detail} {doubt}", audit_id=audit_id)

    def _record(self, index: int, outcome: Outcome) -> None:
        self.on_outcome(index, outcome)
        self.journal.append(Ended(plan_id=self.plan_id, index=index, outcome=outcome))

    def _require_attended(self, interrupts: list[int]) -> None:
        if interrupts or not self.is_attended():
            raise Refused("The run was interrupted.")
