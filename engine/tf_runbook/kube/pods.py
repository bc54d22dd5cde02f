"""Finding the pods on a set of nodes, and the workloads behind them."""

from collections.abc import Collection

from tf_runbook.kube.objects import PODS, Pod
from tf_runbook.model.reading import Query, Reader

# The API server indexes pods by node, but takes one node in a request.
_MOST_NODES_TO_ASK_SINGLY = 64


def pods_on(reader: Reader, node_names: Collection[str]) -> list[Pod]:
    """Unfinished pods on these nodes, without the agents that every node runs.

    The empty name stands for pods that are not scheduled yet.
    """
    if not node_names:
        return []
    if len(node_names) <= _MOST_NODES_TO_ASK_SINGLY:
        queries = (Query(fields={"spec.nodeName": name}) for name in sorted(node_names))
        pods = reader.find(PODS, *queries)
    else:
        wanted = set(node_names)
        pods = [pod for pod in reader.find(PODS) if pod.spec.node_name in wanted]
    working = (pod for pod in pods if not is_finished(pod) and not _is_node_agent(pod))
    return sorted(working, key=lambda pod: (pod.metadata.namespace, pod.metadata.name))


def workload_of(pod: Pod) -> str:
    """`Kind/namespace/name` of the pod's controller, which outlives a pod's restarts."""
    owner = pod.metadata.controller
    kind, name = (owner.kind, owner.name) if owner else ("Pod", pod.metadata.name)
    return f"{kind}/{pod.metadata.namespace}/{name}"


def is_finished(pod: Pod) -> bool:
    return pod.status.phase in ("Succeeded", "Failed")


def _is_node_agent(pod: Pod) -> bool:
    # A static pod's mirror is owned by its Node.
    return any(owner.kind in ("DaemonSet", "Node") for owner in pod.metadata.owner_references)
