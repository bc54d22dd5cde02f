"""The only code that changes a GKE cluster's settings."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

import requests
from google.api_core.exceptions import GoogleAPICallError
from google.cloud import container_v1
from google.protobuf.json_format import ParseError

from tf_runbook.model.changes import Change
from tf_runbook.model.cloud import GkeCluster, GkeName
from tf_runbook.model.durations import format_duration
from tf_runbook.model.errors import Unreadable
from tf_runbook.model.wording import command, some
from tf_runbook.systems.answers import Answer
from tf_runbook.systems.google.gke import Gke
from tf_runbook.systems.google.session import explain_network, explain_status, was_never_sent

_BUSY = ("CLUSTER_ALREADY_HAS_OPERATION", "incompatible operation", "Please wait and try again")
_LONGEST_POLL_S = 5.0
_MOST_FAILED_POLLS = 5


def set_slice_controller(
    gke: Gke,
    change: Change,
    seen: GkeCluster,
    *,
    on_start: Callable[[str], None],
    keep_waiting: Callable[[str], bool],
) -> Answer:
    """Done only once the operation has ended with no error."""
    # Google leaves `enabled: false` off the wire, so the empty message itself means off.
    wanted = container_v1.SliceControllerConfig(enabled=change.edits[0].after)
    update = container_v1.ClusterUpdate(
        desired_addons_config=container_v1.AddonsConfig(slice_controller_config=wanted),
        etag=seen.etag,
    )
    try:
        operation = gke.client.update_cluster(
            name=str(seen.name), update=update, retry=None, timeout=gke.timeout
        )
    except GoogleAPICallError as error:
        return _refusal(error.response)
    except requests.RequestException as error:
        detail = explain_network(gke.endpoint, error)
        return Answer("rejected" if was_never_sent(error) else "unknown", detail)
    except (ParseError, UnicodeError):
        return Answer("unknown", f"{gke.endpoint} does not answer as the GKE API does.")
    on_start(operation.name)
    answer = _follow(gke, seen.name, operation, change.max_wait_s, keep_waiting)
    if answer.result == "done":
        return answer._replace(detail=answer.detail + _side_effects(gke, seen))
    return answer


def _refusal(response: requests.Response) -> Answer:
    status, detail = response.status_code, explain_status(response, "roles/container.clusterAdmin")
    if status == 429 or (status == 400 and any(sign in response.text for sign in _BUSY)):
        return Answer("busy", detail)
    if status == 409:
        return Answer("outdated", detail)
    return Answer("unknown" if status >= 500 else "rejected", detail)


def _follow(
    gke: Gke,
    name: GkeName,
    operation: container_v1.Operation,
    max_wait_s: float,
    keep_waiting: Callable[[str], bool],
) -> Answer:
    id_, started = operation.name.rpartition("/")[2], time.monotonic()
    limit = format_duration(timedelta(seconds=max_wait_s))
    pause, next_poll, failed_polls, why = 0.1, 0.0, 0, ""
    while operation.status != container_v1.Operation.Status.DONE:
        elapsed = time.monotonic() - started
        so_far = format_duration(timedelta(seconds=elapsed))
        if not keep_waiting(f"Waiting for GKE's {id_}: {so_far} of at most {limit}"):
            return _unfinished(name, id_, "the run was interrupted.")
        if failed_polls == _MOST_FAILED_POLLS:
            return _unfinished(name, id_, why)
        if elapsed < next_poll:
            time.sleep(0.05)
            continue
        if next_poll > max_wait_s:
            return _unfinished(name, id_, f"it outlasted the wait of {limit}.")
        try:
            operation, failed_polls = gke.operation(name, id_), 0
        except Unreadable as error:
            failed_polls, why = failed_polls + 1, str(error)
        next_poll, pause = elapsed + pause, min(pause * 1.5, _LONGEST_POLL_S)
    # Older servers give only status_message.
    if operation.error.code or operation.error.message or operation.status_message:
        said = (operation.error.message or operation.status_message).rstrip(".")
        return Answer("rejected", f"GKE's {id_} ended in error {operation.error.code}: {said}.")
    return Answer("done", f"GKE's {id_} is done.")


def _unfinished(name: GkeName, id_: str, why: str) -> Answer:
    place = f"--project={name.project_id}", f"--location={name.location}"
    wait = command("gcloud", "container", "operations", "wait", id_, *place)
    return Answer("unknown", f"GKE's {id_} was not seen to end: {why} Follow it with `{wait}`.")


def _side_effects(gke: Gke, before: GkeCluster) -> str:
    """That GKE keeps the add-ons left out of an update is inferred, so it is checked."""
    with suppress(Unreadable):
        was, now = before.other_addons, gke.cluster(before.name).other_addons
        if changed := [key for key in sorted({*was, *now}) if was.get(key) != now.get(key)]:
            return f" These add-ons changed too, so check them: {some(changed, 9)}."
    return ""
