"""Recognising Kustomize's patches. A patch is part of an object, so the rules would misjudge it."""

import os

from tf_runbook.kube.fields import Field
from tf_runbook.manifests.documents import documents_in
from tf_runbook.manifests.problems import Unparsable
from tf_runbook.manifests.sources import Source

_FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")


class Patches:
    def __init__(self) -> None:
        self._names_by_folder: dict[str, set[str]] = {}

    def __contains__(self, path: str) -> bool:
        folder, name = os.path.split(path)
        if folder not in self._names_by_folder:
            self._names_by_folder[folder] = _patch_names(os.path.abspath(folder))
        return name in self._names_by_folder[folder]


def _patch_names(folder: str) -> set[str]:
    """Kustomize takes patches from its own folder and below, so look here and above."""
    names, above = set(), folder
    while True:
        for listed in _listed_in(above):
            holder, name = os.path.split(os.path.normpath(os.path.join(above, listed)))
            if holder == folder:
                names.add(name)
        parent = os.path.dirname(above)
        if parent == above or os.path.exists(os.path.join(above, ".git")):
            return names
        above = parent


def _listed_in(folder: str) -> list[str]:
    path = next(filter(os.path.isfile, (os.path.join(folder, n) for n in _FILE_NAMES)), None)
    try:
        document = next(documents_in(Source(path).read()), None) if path else None
    except Unparsable:
        return []  # It is reported when it is checked itself.
    root = Field.root(document.value if document else None)
    entries = (*root["patches"].items(), *root["patchesStrategicMerge"].items())
    paths = (entry["path"].value or entry.value for entry in entries)
    return [listed for listed in paths if isinstance(listed, str)]
