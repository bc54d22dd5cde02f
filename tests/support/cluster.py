"""Setting up situations in a lab, and reading its audit log."""

import time
from datetime import timedelta

import yaml

from tf_runbook.lab.api import path_of
from tf_runbook.lab.objects import cube_nodes, occupy, slice_object
from tf_runbook.model.changes import Selection
from tf_runbook.systems.kubernetes.kubeconfig import load_access
from tf_runbook.systems.kubernetes.reader import LiveReader
from tf_runbook.systems.kubernetes.transport import Transport

SLICES = "/apis/accelerator.gke.io/v1beta1/slices"
_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_COLLECTIONS = (
    SLICES,
    "/api/v1/nodes",
    "/api/v1/namespaces/default/pods",
    "/api/v1/namespaces/default/events",
    "/apis/batch/v1/namespaces/default/jobs",
    "/apis/jobset.x-k8s.io/v1alpha2/namespaces/default/jobsets",
    "/apis/kueue.x-k8s.io/v1beta1/namespaces/default/workloads",
)


def reader_of(kubeconfig):
    return LiveReader(Transport(load_access(Selection(kubeconfig=str(kubeconfig)))))


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


class Cluster:
    def __init__(self, lab):
        self.lab = lab
        self.api = lab.api
        self._log_start = lab.audit_log.stat().st_size

    @property
    def reader(self):
        return reader_of(self.lab.setup_kubeconfig)

    def emptied(self):
        for collection in (*_COLLECTIONS, SLICES.replace("beta", "alpha")):
            options = {"gracePeriodSeconds": "0", "propagationPolicy": "Background"}
            self.api.call("DELETE", collection, **options)
            for held in self.api.call("GET", collection).get("items", []):
                path = f"{collection}/{held['metadata']['name']}"
                self.api.call("PATCH", path, {"metadata": {"finalizers": None}})
        return self

    def uninstall_definitions(self):
        self.api.call("DELETE", _DEFINITIONS)
        wait_for(lambda: not self.api.call("GET", _DEFINITIONS)["items"])

    def add(self, *items):
        self.api.create_all(items)

    def add_cube(self, name, held_by=None, **options):
        nodes = cube_nodes(name, **options)
        if held_by:
            occupy(nodes, held_by, "4x4x4")
        self.add(*nodes)

    def add_slice(self, name, topology="4x4x4", partitions=("a",), reason="ACTIVE", **options):
        return self.api.create(slice_object(name, topology, partitions, reason, **options))

    def add_stuck_slice(self, name="stuck", minutes=20, reason="DEACTIVATING", finalizers=()):
        slice_ = slice_object(name, "4x4x4", ["a"], reason)
        slice_["metadata"]["finalizers"] += finalizers
        created = self.api.create(slice_)
        self.api.delete_since(slice_, timedelta(minutes=minutes))
        return created

    def slice(self, name):
        return self.api.call("GET", f"{SLICES}/{name}")

    def patch(self, item, patch, subresource=""):
        return self.api.call("PATCH", path_of(item) + subresource, patch)

    def patch_node(self, name, patch, subresource=""):
        return self.api.call("PATCH", f"/api/v1/nodes/{name}{subresource}", patch)

    def remove_slice(self, name):
        self.api.call("PATCH", f"{SLICES}/{name}", {"metadata": {"finalizers": None}})
        self.api.call("DELETE", f"{SLICES}/{name}")

    def requests(self):
        return self.lab.requests(since=self._log_start)

    def writes(self):
        """Every attempt to write since the test began, by the API server's audit log."""
        return self.lab.writes(since=self._log_start)

    def kubeconfig_with(self, path, **user):
        """The lab's kubeconfig with other credentials."""
        config = yaml.safe_load(self.lab.kubeconfig.read_text())
        config["users"][0]["user"] = user
        path.write_text(yaml.safe_dump(config))
        return path

    @property
    def token(self):
        return yaml.safe_load(self.lab.kubeconfig.read_text())["users"][0]["user"]["token"]

    def kubeconfig_limited_to(self, path, rules):
        """For a user who has these RBAC rules and no others."""
        name = f"limited-{time.time_ns()}"
        group = "rbac.authorization.k8s.io"
        common = {"apiVersion": f"{group}/v1", "metadata": {"name": name}}
        self.api.create({**common, "kind": "ClusterRole", "rules": rules})
        binding = {
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": name},
            "subjects": [{"apiGroup": group, "kind": "User", "name": name}],
        }
        self.api.create({**common, "kind": "ClusterRoleBinding", **binding})
        return self.kubeconfig_with(path, token=self.token, **{"as": name})
