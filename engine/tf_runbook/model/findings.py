"""What a diagnosis says."""

from collections.abc import Iterable, Mapping
from typing import Literal, Self, get_args

from msgspec import Struct

Severity = Literal["error", "warning", "unknown", "info"]
Verdict = Literal["error", "warning", "unknown", "ok"]
Cell = str | int | bool | None

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
"""Worst first."""


class Excerpt(Struct, frozen=True):
    """The line of a finding in a file, cut if long, and the finding's column within that text."""

    text: str
    column: int


class Finding(Struct, frozen=True, kw_only=True):
    """One thing that a diagnosis found, with its evidence and its fix."""

    id: str
    severity: Severity
    subject: str
    message: str
    evidence: tuple[str, ...] = ()
    remedy: str
    next: str | None = None
    file: str | None = None
    line: int | None = None
    column: int | None = None
    excerpt: Excerpt | None = None
    cluster: str | None = None
    symptom: bool = False


class FindingKind(Struct, frozen=True, kw_only=True):
    """A stable finding id, with the text that `explain` prints."""

    id: str
    title: str
    reason: str
    remedy: str
    symptom: bool = False

    @classmethod
    def all_in(cls, namespace: Mapping[str, object]) -> tuple[Self, ...]:
        return tuple(value for value in namespace.values() if isinstance(value, cls))

    def found(
        self,
        severity: Severity,
        subject: str,
        message: str,
        *,
        evidence: Iterable[str] = (),
        remedy: str | None = None,
        next: str | None = None,
    ) -> Finding:
        return Finding(
            id=self.id,
            severity=severity,
            subject=subject,
            message=message,
            evidence=tuple(evidence),
            remedy=remedy or self.remedy,
            next=next,
            symptom=self.symptom and severity != "info",
        )


class Table(Struct, frozen=True, kw_only=True):
    """Facts that are no fault in themselves. Every row has the same keys."""

    id: str
    title: str
    rows: list[dict[str, Cell]]
    cluster: str | None = None


class Diagnosis(Struct, kw_only=True):
    """What one step adds to the report."""

    findings: list[Finding] = []
    tables: list[Table] = []


def at_least(severity: Severity, threshold: Severity) -> bool:
    return SEVERITIES.index(severity) <= SEVERITIES.index(threshold)


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Worst first, and a cause before its symptom; otherwise in the order found."""
    return sorted(findings, key=lambda found: (SEVERITIES.index(found.severity), found.symptom))


def verdict_of(findings: Iterable[Finding]) -> Verdict:
    worst: Severity = min(
        (found.severity for found in findings), key=SEVERITIES.index, default="info"
    )
    return "ok" if worst == "info" else worst
