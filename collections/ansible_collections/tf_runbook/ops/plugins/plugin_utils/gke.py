"""What the actions on a GKE cluster's settings share."""

import re

from ansible_collections.tf_runbook.ops.plugins.plugin_utils.base import Arguments
from tf_runbook.model.cloud import GkeName

# A project may have a domain before a colon. Anything else could alter a URL.
_PART = re.compile(r"[a-z0-9][-a-z0-9.:]*")


class GkeArguments(Arguments, kw_only=True):
    project_id: str | None = None
    location: str | None = None
    cluster_name: str | None = None

    def __post_init__(self) -> None:
        for part in (self.project_id, self.location, self.cluster_name):
            if part is not None and not _PART.fullmatch(part):
                raise ValueError(f"{part!r} is no name of a project, location or cluster")

    @property
    def gke_name(self) -> GkeName:
        return GkeName(
            project_id=self.project_id or "",
            location=self.location or "",
            cluster_name=self.cluster_name or "",
        )
