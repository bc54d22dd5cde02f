"""`tf-runbook history`."""

import sys

import click

from tf_runbook.cli.options import emit, output_option
from tf_runbook.model.errors import BadInput, ExitCode
from tf_runbook.model.history import History
from tf_runbook.plans.history import find_run_id, read_run, run_ids
from tf_runbook.reports.documents import render_json
from tf_runbook.reports.history import render_run, render_runs
from tf_runbook.reports.terminal import Style


def complete_run_id(_ctx: click.Context, _param: click.Parameter, typed: str) -> list[str]:
    try:
        return [run_id for run_id in run_ids() if run_id.startswith(typed)]
    except BadInput:
        return []


@click.command("history")
@click.argument("run_id", required=False, shell_complete=complete_run_id)
@click.option(
    "--last", type=click.IntRange(1), default=50, show_default=True, help="How many runs to list."
)
@output_option
def command(run_id: str | None, last: int, output: str) -> int:
    """Show the journal: past plans and their outcomes."""
    chosen = run_ids()[:last] if run_id is None else [find_run_id(run_id)]
    runs = [read_run(id_) for id_ in chosen]
    if run_id is not None and not runs[0].plans:
        raise BadInput(" ".join(runs[0].problems[:1]) or f"The journal of {chosen[0]} is empty.")
    style = Style.of(sys.stdout)
    if output == "json":
        emit(render_json(History(runs=runs)))
    else:
        emit(render_runs(runs, style) if run_id is None else render_run(runs[0], style))
    return ExitCode.DONE
