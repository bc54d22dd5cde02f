"""What knowledge sees of Google Cloud."""

import re
from datetime import datetime

from msgspec import Struct

from tf_runbook.model.changes import Cluster, Target

SLICE_ADDON = ("addonsConfig", "sliceControllerConfig", "enabled")

_GCLOUD_NAME = re.compile(r"gke_([^_]+)_([^_]+)_([^_]+)")


class GkeName(Struct, frozen=True, kw_only=True):
    """A part that is not known is empty."""

    project_id: str = ""
    location: str = ""
    cluster_name: str = ""

    def __str__(self) -> str:
        return f"projects/{self.project_id}/locations/{self.location}/clusters/{self.cluster_name}"

    @classmethod
    def of(cls, target: Target) -> "GkeName":
        project, _, location = (target.namespace or "").partition("/")
        return cls(project_id=project, location=location, cluster_name=target.name)

    def completed_by(self, cluster: Cluster) -> "GkeName":
        """gcloud gives the context and its cluster one name, and people rename the context."""
        names = (_GCLOUD_NAME.fullmatch(name or "") for name in (cluster.name, cluster.context))
        project, location, name = next((found.groups() for found in names if found), ("",) * 3)
        return GkeName(
            project_id=self.project_id or project,
            location=self.location or location,
            cluster_name=self.cluster_name or name,
        )


class GkeCluster(Struct, frozen=True, kw_only=True):
    name: GkeName
    id: str
    etag: str
    is_changing: bool
    slice_controller: bool
    other_addons: dict[str, object]
    endpoints: tuple[str, ...]
    ca_sha256: str | None

    @property
    def target(self) -> Target:
        return Target(
            api_version="container.googleapis.com/v1",
            kind="GKECluster",
            plural="clusters",
            namespace=f"{self.name.project_id}/{self.name.location}",
            name=self.name.cluster_name,
            uid=self.id or str(self.name),
        )


class LogEntry(Struct, frozen=True, kw_only=True):
    time: datetime
    log: str
    severity: str
    text: str
    searched: str = ""
    """All that a filter could have matched. It is never shown."""


class LogPage(Struct, frozen=True, kw_only=True):
    """With `gap`, these are not all the entries, and it says why."""

    entries: list[LogEntry]
    gap: str | None = None
