"""The only code that changes a user's cluster."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from tf_runbook.kube.patches import merge_patch
from tf_runbook.model.changes import Change
from tf_runbook.systems.kubernetes.transport import NoAnswer, NotSent, Transport, api_path


class Answer(NamedTuple):
    result: Literal["done", "outdated", "rejected", "unknown"]
    detail: str = ""


def write(
    transport: Transport,
    change: Change,
    *,
    resource_version: str,
    audit_id: str,
    before_retry: Callable[[], None],
) -> Answer:
    """Make the change, provided that the object is exactly the one last read."""
    target = change.target
    body: dict[str, Any]
    if change.verb == "delete":
        headers = {"Audit-ID": audit_id}
        query = {}
        body = {
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "propagationPolicy": "Background",
            "preconditions": {"uid": target.uid, "resourceVersion": resource_version},
        }
    else:
        headers = {"Audit-ID": audit_id, "Content-Type": "application/merge-patch+json"}
        query = {"fieldManager": "tf-runbook"}
        body = merge_patch(change)
        body["metadata"]["resourceVersion"] = resource_version
    try:
        response = transport.send(
            change.verb.upper(),
            api_path(target.api_version, target.plural, target.namespace, target.name),
            query=query,
            body=body,
            headers=headers,
            before_retry=before_retry,
        )
    except NotSent as error:
        return Answer("rejected", str(error))
    except NoAnswer as error:
        return Answer("unknown", str(error))
    if response.ok:
        return Answer("done")
    if response.status == 409 or response.says_absent(target.name):
        return Answer("outdated", transport.explain(response))
    # A gateway's timeout says nothing of what the server behind it did.
    return Answer("unknown" if response.status >= 500 else "rejected", transport.explain(response))
