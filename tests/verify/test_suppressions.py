from pathlib import Path

import pytest

from tests.verify.cases import HERE
from tf_runbook.model.errors import BadInput
from tf_runbook.verify.run import Request, verify

BAD = (HERE / "manifests" / "gpu.yaml").read_text().replace("gpu: 1", "gpu: 0.5")
COMMENT = "# tf-runbook: ignore gpu.qgpu-core, gpu.quantity -- our webhook rounds it"
CONFIG = "verify:\n  ignore:\n    - id: gpu.quantity\n      reason: our webhook rounds it\n"


def suppressed(done):
    rows = done.tables[1].rows if len(done.tables) > 1 else []
    assert done.tables[0].rows[0]["suppressed"] == len(rows)
    return [(row["id"], row["by"], row["reason"]) for row in rows]


@pytest.mark.parametrize(
    ("old", "new", "covers"),
    [
        ("0.5", f"0.5  {COMMENT}", True),
        ("          nvidia", f"{COMMENT}\n\n          nvidia", True),
        ("    - name: app", f"    {COMMENT}\n    - name: app", True),
        ("spec:", f"spec: {COMMENT}", True),
        ("apiVersion", f"{COMMENT}\napiVersion", True),
        ("apiVersion", f"{COMMENT}\n---\napiVersion", True),
        ("apiVersion", f"--- {COMMENT}\napiVersion", True),
        ("metadata:", f"{COMMENT}\nmetadata:", False),
        ("image: app:1", f"image: app:1 {COMMENT}", False),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_comment_covers_its_block_and_no_other(check, old, new, covers, newline):
    second = BAD.replace("notebook", "second")
    done = check(f"{BAD.replace(old, new)}---\n{second}".replace("\n", newline))
    assert [found.subject for found in done.findings] == ["Pod/notebook", "Pod/second"][covers:]
    assert suppressed(done) == [("gpu.quantity", "comment", "our webhook rounds it")] * covers


def test_an_annotation_covers_its_object(check):
    annotated = BAD.replace("notebook", "a\n  annotations: {tf-runbook.ignore/gpu.quantity: why}")
    done = check(f"{annotated}---\n{BAD}")
    assert [found.subject for found in done.findings] == ["Pod/notebook"]
    assert suppressed(done) == [("gpu.quantity", "annotation", "why")]


@pytest.mark.parametrize("tail", ["", " --", " because I say so"])
def test_without_a_reason_the_finding_stays(check, tail):
    done = check(BAD.replace("0.5", f"0.5 # tf-runbook: ignore gpu.quantity{tail}"))
    assert [found.id for found in done.findings] == ["gpu.quantity", "manifest.bad-suppression"]
    assert "no reason" in done.findings[1].message


@pytest.mark.parametrize(
    ("more", "covers"),
    [
        ("", True),
        ("files: [sub]", True),
        ("files: sub/a.yaml", True),
        ("files: other/*", False),
        ("subject: Pod/note*", True),
        ("subject: Job/*", False),
    ],
)
def test_the_nearest_config_counts_with_paths_from_its_own_folder(
    tmp_path, monkeypatch, more, covers
):
    (tmp_path / "sub").mkdir()
    (tmp_path / ".tf-runbook.yaml").write_text(f"{CONFIG}      {more}\n  exclude: [sub/b.yaml]")
    monkeypatch.chdir(tmp_path / "sub")
    Path("a.yaml").write_text(BAD)
    Path("b.yaml").write_text("[")
    done = verify(Request(paths=["."]))
    assert len(done.findings) == (not covers)
    assert suppressed(done) == [("gpu.quantity", "config", "our webhook rounds it")] * covers


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (CONFIG.replace("our webhook rounds it", ""), "gives no reason"),
        (CONFIG.replace("quantity", "quantiy"), "Did you mean gpu.quantity"),
        (CONFIG.replace("gpu.quantity", "manifest.syntax"), "cannot be suppressed"),
        (CONFIG.replace("ignore", "ignores"), "unknown field `ignores`"),
        (CONFIG + "  ignore: []\n", r"\.tf-runbook.yaml:5: ignore is set twice"),
        ("verify: [", "Not valid YAML"),
    ],
)
def test_a_bad_config_stops_the_run_and_names_the_cause(check, text, says):
    Path(".tf-runbook.yaml").write_text(text)
    with pytest.raises(BadInput, match=says):
        check(BAD)
