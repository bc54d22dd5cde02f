"""Whether the cluster is still as a plan assumed. Nothing here reads from a cache."""

from typing import Any

from tf_runbook.kube.patches import value_at
from tf_runbook.model.changes import Change, Target
from tf_runbook.model.errors import Refused
from tf_runbook.model.reading import Resource
from tf_runbook.slices.guards import GUARDS
from tf_runbook.systems.kubernetes.reader import LiveReader
from tf_runbook.systems.kubernetes.transport import Transport


def read_target(transport: Transport, target: Target) -> dict[str, Any] | None:
    group, _, version = target.api_version.rpartition("/")
    resource = Resource(
        kind=target.kind, plural=target.plural, group=group, versions=(version,), shape=dict
    )
    return LiveReader(transport).get(resource, target.name, target.namespace)


def check_preconditions(transport: Transport, change: Change) -> str:
    """Refuse unless the change still holds; give the resource version that it holds for.

    The target is read before the guards run, so a write with that version fails if the
    target changed while they ran.
    """
    target = change.target
    current = read_target(transport, target)
    if current is None:
        raise Refused(f"The plan is stale: {target} no longer exists.")
    if value_at(current, ("metadata", "uid")) != target.uid:
        raise Refused(f"The plan is stale: {target} was re-created, and is another object now.")
    for edit in change.edits:
        if value_at(current, edit.path) != edit.before:
            raise Refused(f"The plan is stale: {'.'.join(edit.path)} of {target} has changed.")
    for guard in change.guards:
        GUARDS[guard.check](LiveReader(transport), target, **guard.arguments)
    return str(value_at(current, ("metadata", "resourceVersion")))


def has_taken_effect(transport: Transport, change: Change) -> bool:
    current = read_target(transport, change.target)
    if current is None or value_at(current, ("metadata", "uid")) != change.target.uid:
        # Removing the last finalizer ends an object, as deleting it does.
        frees_it = any(edit.path == ("metadata", "finalizers") for edit in change.edits)
        return change.verb == "delete" or frees_it
    if change.verb == "delete":
        return value_at(current, ("metadata", "deletionTimestamp")) is not None
    return all(value_at(current, edit.path) == edit.after for edit in change.edits)
