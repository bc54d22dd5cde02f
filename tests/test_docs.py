"""The manual's examples work as they are written."""

import re
from pathlib import Path

import pytest
import yaml

from tf_runbook.lab.objects import pod_object, slice_object, workload_object
from tf_runbook.slices import labels
from tf_runbook.verify.config import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def example(page, holding):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return next(block for block in blocks if holding in block)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_role_is_enough_for_every_slice_runbook(cli, cluster, tmp_path, monkeypatch):
    rules = yaml.safe_load(example("slices.md", "ClusterRole"))["rules"]
    cluster.add_cube("a", held_by="owned")
    cluster.add_slice("owned", workload="w")
    cluster.add_stuck_slice()
    provisioned = slice_object("provisioned", "4x4x4", ["b"])
    provisioned["metadata"]["finalizers"].append(labels.PROVISIONER_FINALIZER)
    cluster.add(provisioned, workload_object("w", "job"), pod_object("p", "a-node-00", "job"))
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig_limited_to(tmp_path / "k", rules)))
    assert cli.report("list_slices").json["error"] is None
    assert "slice.not-checked" not in cli.report("describe_slice", "owned").ids
    for runbook, name in (("force_delete_slice", "stuck"), ("delete_slice", "provisioned")):
        wait = {"max_wait": "0"} if runbook == "delete_slice" else {}
        digest = cli.run(runbook, name, "--check", **wait).digest
        plan = cli.report(runbook, name, digest=digest, **wait).json["plan"]
        assert plan["changes"][0]["status"] == "applied"


def test_the_example_runbook(cli, cluster, tmp_path):
    (tmp_path / "retry_slice.yml").write_text(example("ansible.md", "tf_runbook:"))
    cluster.add_slice("failed", reason="SliceCreationFailed")
    assert cli.run("./retry_slice.yml", "failed", "--yes").code == 0
    assert cluster.slice("failed")["metadata"]["annotations"][labels.RETRY_ON_FAILURE] == "true"
    assert cli.report("./retry_slice.yml", "absent", "--yes").ids == ["slice.not-found"]


def test_the_example_config(tmp_path):
    (path := tmp_path / "config.yaml").write_text(example("verify.md", "exclude:"))
    assert load_config(str(path)).exclude.match(str(tmp_path / "charts/a/templates/b.yaml"))
