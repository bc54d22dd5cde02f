"""Minimal CRDs for the lab: the names and versions of the real ones, with little validation."""

from tf_runbook.lab.api import Object

_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_SLICE_SPEC = {
    "type": "object",
    "required": ["type", "topology"],
    "properties": {
        "type": {"type": "string"},
        "topology": {"type": "string"},
        "partitionIds": {"type": "array", "items": {"type": "string"}},
    },
}
_SLICE_COLUMNS = [
    {"name": "Topology", "type": "string", "jsonPath": ".spec.topology"},
    {
        "name": "State",
        "type": "string",
        "jsonPath": ".status.conditions[?(@.type=='Ready')].reason",
    },
    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
]


def definition(
    group: str,
    kind: str,
    versions: tuple[str, ...],
    scope: str = "Namespaced",
    spec: Object = _ANYTHING,
    columns: list[dict[str, str]] | None = None,
) -> Object:
    """The first version is stored."""
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "properties": {"spec": spec, "status": _ANYTHING}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": version == versions[0],
                    "schema": {"openAPIV3Schema": schema},
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": columns or [],
                }
                for version in versions
            ],
        },
    }


SLICE = definition(
    "accelerator.gke.io", "Slice", ("v1beta1", "v1alpha1"), "Cluster", _SLICE_SPEC, _SLICE_COLUMNS
)
WORKLOAD = definition("kueue.x-k8s.io", "Workload", ("v1beta1",))
JOB_SET = definition("jobset.x-k8s.io", "JobSet", ("v1alpha2",))
