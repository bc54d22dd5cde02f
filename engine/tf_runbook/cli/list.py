"""`tf-runbook list`."""

import sys
from pathlib import Path

import click

from tf_runbook.catalog.foreign import effective_risk
from tf_runbook.catalog.runbooks import load_runbook, runbook_paths
from tf_runbook.cli.options import emit, output_option
from tf_runbook.model.changes import RISKS
from tf_runbook.model.errors import BadInput
from tf_runbook.model.findings import Cell
from tf_runbook.model.report import SCHEMA_VERSION
from tf_runbook.reports.documents import render_json
from tf_runbook.reports.terminal import Style


@click.command("list")
@output_option
def command(output: str) -> None:
    """List the runbooks and their risk."""
    rows = sorted(
        (_row(name, path) for name, path in runbook_paths().items()),
        key=lambda row: (*RISKS, None).index(row["risk"]),
    )
    if output == "json":
        emit(render_json({"schema": SCHEMA_VERSION, "runbooks": rows}))
    else:
        emit("\n".join(Style.of(sys.stdout).table(rows, indent=0)))


def _row(name: str, path: Path) -> dict[str, Cell]:
    """One broken file in TF_RUNBOOK_PATH must not hide the rest."""
    try:
        runbook = load_runbook(path)
    except BadInput as error:
        return {"name": name, "risk": None, "title": str(error)}
    return {"name": name, "risk": effective_risk(runbook), "title": runbook.title}
