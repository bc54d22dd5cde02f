"""General changes, each with its risk computed from what it touches."""

from collections.abc import Mapping, Sequence

from tf_runbook.kube.definitions import DEFINITIONS
from tf_runbook.kube.memo import MemoReader
from tf_runbook.kube.names import is_label_key, is_label_value
from tf_runbook.kube.patches import Document, json_patch_words, reaches_into_a_list
from tf_runbook.kube.secrets import guarded_edit
from tf_runbook.model.changes import Change, Edit, Proposal, Target
from tf_runbook.model.errors import BadInput, GuardRefused
from tf_runbook.model.reading import Reader
from tf_runbook.model.wording import some
from tf_runbook.objects import guards, kinds
from tf_runbook.objects.choosing import Choice, Chosen, choose
from tf_runbook.objects.disturbance import disturbed_by_deletion, disturbed_by_patch
from tf_runbook.objects.edits import edits_for

_LIFE_CYCLE = ("finalizers", "ownerReferences")


def propose_patch(
    reader: Reader, choice: Choice, patch: Document, summary: str | None = None
) -> Proposal:
    reader = MemoReader(reader)
    chosen = choose(reader, choice)
    if chosen.missing:
        message = f"There is no {chosen.served.kind} {some(chosen.missing)}."
        raise GuardRefused(kinds.NOT_FOUND.found("error", chosen.subject, message))
    proposal = _empty(chosen)
    for item in chosen.objects:
        target = chosen.target(item)
        plain = edits_for(target.kind, item, patch)
        edits = [guarded_edit(target.kind, target.uid, edit) for edit in plain]
        pairs = zip(edits, plain, strict=True)
        proposal.secrets |= {e.after: real.after for e, real in pairs if e.secret and e.after}
        if edits:
            wording = summary or f"Set {some(edit.field for edit in edits)}"
            proposal.changes.append(patch_change(reader, target, item, edits, wording))
    return proposal


def patch_change(
    reader: Reader, target: Target, current: Document, edits: Sequence[Edit], summary: str
) -> Change:
    warnings = []
    if any(edit.secret for edit in edits):
        warnings.append("A secret's old value is not recorded, so it cannot be put back.")
    if any(edit.path[0] == "metadata" and edit.path[1] in _LIFE_CYCLE for edit in edits):
        warnings.append("Finalizers and owners decide when an object is deleted for good.")
    if fixed := [edit.field for edit in edits if _is_one_way(target, edit)]:
        warnings.append(f"The API server does not let {some(fixed)} be changed back.")
    disturbs = disturbed_by_patch(reader, target, current, edits)
    return Change(
        verb="patch",
        target=target,
        summary=summary,
        edits=tuple(edits),
        reversible=not warnings,
        disturbs=tuple(disturbs),
        warnings=tuple(warnings),
        guards=(guards.DISTURBS_NO_OTHER,),
        # What disturbs is done one at a time, so that a failure spares the rest.
        batch=None if disturbs or warnings else summary,
        command=json_patch_words(target, edits, current) if reaches_into_a_list(edits) else (),
    )


def _is_one_way(target: Target, edit: Edit) -> bool:
    if target.api_version == "v1" and edit.path[0] == "spec":
        if target.kind == "Node":
            return edit.path[1:2] not in (("taints",), ("unschedulable",))
        if target.kind == "Pod":
            return edit.path[-1] != "image"
    return edit.path == ("immutable",)


def propose_labels(reader: Reader, choice: Choice, labels: Mapping[str, str | None]) -> Proposal:
    for key, value in labels.items():
        if not is_label_key(key) or (value and not is_label_value(value)):
            raise BadInput(f"{key}={value or ''} is not a valid label.")
    wording = ", ".join(f"{key}-" if v is None else f"{key}={v}" for key, v in labels.items())
    return propose_patch(reader, choice, {"metadata": {"labels": dict(labels)}}, f"Label {wording}")


def propose_cordon(reader: Reader, choice: Choice, *, cordoned: bool) -> Proposal:
    patch = {"spec": {"unschedulable": cordoned or None}}
    summary = "Cordon: take no new pods" if cordoned else "Uncordon: take new pods again"
    return propose_patch(reader, choice, patch, summary)


def propose_deletions(reader: Reader, chosen: Chosen) -> Proposal:
    proposal = _empty(chosen)
    for item in chosen.objects:
        if item["metadata"].get("deletionTimestamp"):
            continue
        target = chosen.target(item)
        if target.plural == DEFINITIONS.plural:
            guards.require_no_instances(reader, target.name)
            disturbs, guard = [], guards.NO_INSTANCES
        else:
            disturbs, guard = disturbed_by_deletion(reader, target, item), guards.DISTURBS_NO_OTHER
        proposal.changes.append(
            Change(
                verb="delete",
                target=target,
                summary=f"Delete the {target.kind}",
                edits=(),
                reversible=False,
                disturbs=tuple(disturbs),
                guards=(guard,),
            )
        )
    return proposal


def _empty(chosen: Chosen) -> Proposal:
    if chosen.objects:
        return Proposal()
    message = f"No {chosen.served.kind} matches, so this step changes nothing."
    return Proposal(findings=[kinds.NOT_FOUND.found("info", chosen.subject, message)])
