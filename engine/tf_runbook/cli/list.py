"""`tf-runbook list`."""

import sys

import click

from tf_runbook.catalog.runbooks import load_runbook, runbook_paths
from tf_runbook.cli.options import emit, output_option
from tf_runbook.model.changes import RISKS
from tf_runbook.model.findings import Cell
from tf_runbook.model.report import SCHEMA_VERSION
from tf_runbook.reports.documents import render_json
from tf_runbook.reports.terminal import Style


@click.command("list")
@output_option
def command(output: str) -> None:
    """List the runbooks and their risk."""
    runbooks = sorted(
        map(load_runbook, runbook_paths().values()), key=lambda r: RISKS.index(r.risk)
    )
    rows: list[dict[str, Cell]] = [
        {"name": runbook.name, "risk": runbook.risk, "title": runbook.title} for runbook in runbooks
    ]
    if output == "json":
        emit(render_json({"schema": SCHEMA_VERSION, "runbooks": rows}))
    else:
        emit("\n".join(Style.of(sys.stdout).table(rows, indent=0)))
