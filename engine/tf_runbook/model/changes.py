"""Changes as data: staged by a step, written only by `apply`."""

from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct

from tf_runbook.model.findings import Diagnosis

Risk = Literal["low", "medium", "high"]
Status = Literal["planned", "applied", "failed", "skipped"]

RISKS: tuple[Risk, ...] = get_args(Risk)
"""Lowest first."""


def highest(*risks: Risk) -> Risk:
    return max(risks, key=RISKS.index)


class Selection(Struct, frozen=True, kw_only=True):
    """The cluster that the user chose. None leaves it to kubectl's defaults."""

    kubeconfig: str | None = None
    context: str | None = None

    @property
    def flags(self) -> list[str]:
        """The same choice for kubectl or tf-runbook, so a pasted command hits this cluster."""
        chosen = {"--kubeconfig": self.kubeconfig, "--context": self.context}
        return [word for flag, value in chosen.items() if value for word in (flag, value)]


class Cluster(Struct, frozen=True, kw_only=True):
    """Which cluster. The address and the CA identify it; the names are one person's."""

    name: str
    server: str
    ca_sha256: str | None = None
    context: str | None = None
    user: str | None = None

    @property
    def identity(self) -> tuple[str, str | None]:
        return self.server, self.ca_sha256


class Target(Struct, frozen=True, kw_only=True):
    """One incarnation of an object: a namesake has another uid."""

    api_version: str
    kind: str
    plural: str
    name: str
    uid: str
    namespace: str | None = None

    def __str__(self) -> str:
        return "/".join(filter(None, (self.kind, self.namespace, self.name)))


class Edit(Struct, frozen=True, kw_only=True):
    """One touched field: a scalar or a whole list. None stands for absent."""

    path: tuple[str, ...]
    before: Any
    after: Any


class Guard(Struct, frozen=True, kw_only=True):
    """A named check that must pass again just before the write."""

    check: str
    arguments: dict[str, Any] = {}


class Change(Struct, frozen=True, kw_only=True):
    verb: Literal["patch", "delete"]
    target: Target
    summary: str
    edits: tuple[Edit, ...]
    reversible: bool
    disturbs: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    guards: tuple[Guard, ...] = ()

    @property
    def risk(self) -> Risk:
        harmless = self.verb == "patch" and self.reversible and not self.disturbs
        return "medium" if harmless else "high"


class Proposal(Diagnosis, kw_only=True):
    """What a staging step adds to the report and to the plan."""

    changes: list[Change] = []


class PlannedChange(Struct, frozen=True, kw_only=True):
    host: str
    cluster: Cluster
    selection: Selection
    change: Change
    command: str


class Plan(Struct, frozen=True, kw_only=True):
    """Everything that one play would write, in order."""

    entries: tuple[PlannedChange, ...]
    min_risk: Risk = "low"

    @property
    def risk(self) -> Risk:
        return highest(self.min_risk, *(entry.change.risk for entry in self.entries))

    @property
    def digest(self) -> str:
        """Names what would be done, to which objects, at whose cost; no clock or wording."""
        import hashlib  # Here, as `verify` would spend a fortieth of its time loading it.

        substance = [
            (
                entry.cluster.identity,
                entry.change.verb,
                entry.change.target.uid,
                entry.change.edits,
                sorted(entry.change.disturbs),
            )
            for entry in self.entries
        ]
        return hashlib.sha256(msgspec.json.encode(substance, order="sorted")).hexdigest()[:16]
