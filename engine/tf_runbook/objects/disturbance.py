"""Whom a change disturbs. Where that cannot be told, the answer is never nobody."""

from collections.abc import Iterable, Sequence

import msgspec

from tf_runbook.kube.objects import PODS, Fields, Metadata, Pod
from tf_runbook.kube.patches import LABELS, Document, edited, value_at
from tf_runbook.kube.placement import Placement
from tf_runbook.kube.pods import is_finished, pods_on, workload_of
from tf_runbook.model.changes import Edit, Target
from tf_runbook.model.errors import Forbidden
from tf_runbook.model.reading import Query, Reader, Resource

_ANNOTATIONS = ("metadata", "annotations")
_REPLICAS = ("spec", "replicas")
# The status field that counts each controller's pods.
_POD_COUNTS = {
    ("apps/v1", "Deployment"): "replicas",
    ("apps/v1", "StatefulSet"): "replicas",
    ("apps/v1", "ReplicaSet"): "replicas",
    ("apps/v1", "DaemonSet"): "currentNumberScheduled",
    ("batch/v1", "Job"): "active",
}
# Kubernetes restarts nothing when these change.
_INERT = (("v1", "ConfigMap"), ("v1", "Secret"), ("batch/v1", "CronJob"))


class _Template(Fields):
    spec: Placement


class _DaemonSetSpec(Fields):
    template: _Template


class _DaemonSet(Fields):
    metadata: Metadata
    spec: _DaemonSetSpec


_DAEMON_SETS = Resource(kind="DaemonSet", plural="daemonsets", group="apps", shape=_DaemonSet)


def disturbed_by_patch(
    reader: Reader, target: Target, current: Document, edits: Sequence[Edit]
) -> list[str]:
    kind = target.api_version, target.kind
    edits = [edit for edit in edits if edit.path[:2] != _ANNOTATIONS]
    if kind == ("v1", "Node"):
        return _by_node_patch(reader, target, current, edits)
    if kind == ("v1", "Pod"):
        # A new label can take a pod from its controller or its service.
        return _workloads([msgspec.convert(current, Pod)]) if edits else []
    if kind in _INERT or all(edit.path[:2] == LABELS or _scales_up(kind, edit) for edit in edits):
        return []
    return _itself(target, current)


def disturbed_by_deletion(reader: Reader, target: Target, current: Document) -> list[str]:
    kind = target.api_version, target.kind
    if kind == ("v1", "Pod"):
        return _workloads([msgspec.convert(current, Pod)])
    if kind == ("v1", "Node"):
        return _workloads(pods_on(reader, [target.name]))
    if kind == ("v1", "Namespace"):
        return _workloads(reader.find(PODS, Query(namespace=target.name)))
    return _itself(target, current)


def _scales_up(kind: tuple[str, str], edit: Edit) -> bool:
    counts = isinstance(edit.before, int) and isinstance(edit.after, int)
    return kind in _POD_COUNTS and edit.path == _REPLICAS and counts and edit.after > edit.before


def _itself(target: Target, current: Document) -> list[str]:
    count = _POD_COUNTS.get((target.api_version, target.kind))
    if count is None:
        return [f"whatever depends on {target}"]
    return [str(target)] if value_at(current, ("status", count)) else []


def _workloads(pods: Iterable[Pod]) -> list[str]:
    return sorted({workload_of(pod) for pod in pods if not is_finished(pod)})


def _by_node_patch(
    reader: Reader, target: Target, current: Document, edits: Sequence[Edit]
) -> list[str]:
    disturbed = []
    if label_edits := [edit for edit in edits if edit.path[:2] == LABELS]:
        before = {"metadata": {"labels": value_at(current, LABELS) or {}}}
        after = value_at(edited(before, label_edits), LABELS) or {}
        disturbed += _daemons_evicted(reader, target.name, value_at(before, LABELS), after)
    if any(edit.path == ("spec", "taints") and _adds_eviction(edit) for edit in edits):
        disturbed += _workloads(pods_on(reader, [target.name])) or ["the node's DaemonSet pods"]
    return disturbed


def _adds_eviction(edit: Edit) -> bool:
    added = (taint for taint in edit.after or () if taint not in (edit.before or ()))
    return any(value_at(taint, ("effect",)) == "NoExecute" for taint in added)


def _daemons_evicted(
    reader: Reader, node: str, before: dict[str, str], after: dict[str, str]
) -> list[str]:
    """A DaemonSet, such as a device plugin, takes its pod off a node that stops matching."""
    try:
        daemon_sets = reader.find(_DAEMON_SETS)
    except Forbidden:
        return ["any DaemonSet that selects these labels (you may not list them)"]
    return [
        f"DaemonSet/{each.metadata.namespace}/{each.metadata.name}"
        for each in daemon_sets
        if each.spec.template.spec.unmet(node, after)
        and not each.spec.template.spec.unmet(node, before)
    ]
