"""A change as a merge patch, and as the kubectl command that does the same."""

import json
from typing import Any

from tf_runbook.model.changes import Change, Selection
from tf_runbook.model.wording import command


def value_at(document: Any, path: tuple[str, ...]) -> Any:
    """None for an absent field, and for the empty list that Kubernetes treats as one."""
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return None if document == [] else document


def merge_patch(change: Change) -> dict[str, Any]:
    """The uid is immutable, so naming it makes the patch fail on a namesake."""
    patch: dict[str, Any] = {"metadata": {"uid": change.target.uid}}
    for edit in change.edits:
        parent = patch
        for key in edit.path[:-1]:
            parent = parent.setdefault(key, {})
        parent[edit.path[-1]] = edit.after
    return patch


def kubectl_command(change: Change, selection: Selection) -> str:
    target = change.target
    words = ["kubectl", change.verb, target.kind.lower(), target.name]
    if target.namespace:
        words += ["-n", target.namespace]
    if change.verb == "patch":
        words += ["--type", "merge", "-p", json.dumps(merge_patch(change), separators=(",", ":"))]
    return command(*words, *selection.flags)
