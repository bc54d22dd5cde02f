"""`tf-runbook run`."""

import sys
from pathlib import Path

import click

from tf_runbook.catalog.foreign import foreign_parts
from tf_runbook.catalog.launcher import Launch, launch
from tf_runbook.catalog.runbooks import find_runbook
from tf_runbook.cli.frontend import TerminalFrontend
from tf_runbook.cli.options import complete_runbook, emit, fail_on_option, not_blank, output_option
from tf_runbook.cli.variables import collect_variables
from tf_runbook.model import wording
from tf_runbook.model.changes import Selection
from tf_runbook.model.errors import BadInput, ExitCode
from tf_runbook.model.findings import Severity
from tf_runbook.model.report import Report
from tf_runbook.plans.gate import Offer
from tf_runbook.reports.documents import render_json
from tf_runbook.reports.terminal import Style
from tf_runbook.reports.text import render_report
from tf_runbook.runs.invocation import Invocation
from tf_runbook.runs.summary import summarise


def _complete_input(ctx: click.Context, _param: click.Parameter, typed: str) -> list[str]:
    try:
        inputs = find_runbook(ctx.params.get("name") or next(iter(ctx.args), "")).inputs
    except BadInput:
        return []
    return [f"{name}=" for name in inputs if name.startswith(typed)]


@click.command("run")
@click.argument("name", metavar="NAME|FILE", shell_complete=complete_runbook)
@click.argument("value", required=False)
@click.option(
    "-e",
    "--extra-vars",
    "extras",
    multiple=True,
    metavar="KEY=VALUE|@FILE",
    shell_complete=_complete_input,
    help="Set inputs.",
)
@click.option("--check", is_flag=True, help="Print the plan and its digest; write nothing.")
@click.option("--yes", is_flag=True, help="Approve a medium-risk plan.")
@click.option(
    "--approve",
    metavar="DIGEST",
    envvar="TF_RUNBOOK_APPROVE",
    help="Approve the plan with this digest, and no other.",
)
@click.option("--reason", envvar="TF_RUNBOOK_REASON", help="Why, for the journal.")
@click.option("--kubeconfig", type=click.Path(), callback=not_blank, help="As for kubectl.")
@click.option("--context", callback=not_blank, help="As for kubectl.")
@click.option("-n", "--namespace", callback=not_blank, help="Set the input k8s_namespace.")
@click.option(
    "-i",
    "--inventory",
    "inventories",
    multiple=True,
    type=click.Path(),
    help="An Ansible inventory of clusters.",
)
@click.option("--limit", metavar="PATTERN", callback=not_blank, help="Only these inventory hosts.")
@output_option
@fail_on_option
@click.option("-v", "--verbose", count=True, help="Show Ansible's own output; repeat for more.")
def command(
    *,
    name: str,
    value: str | None,
    extras: tuple[str, ...],
    check: bool,
    yes: bool,
    approve: str | None,
    reason: str | None,
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    inventories: tuple[str, ...],
    limit: str | None,
    output: str,
    fail_on: Severity,
    verbose: int,
) -> int:
    """Run a runbook. VALUE is its first input."""
    _require_text(sys.argv)
    runbook = find_runbook(name)
    if foreign := foreign_parts(runbook):
        raise BadInput(f"{name} has parts that the gate cannot hold: {wording.some(foreign)}.")
    variables = collect_variables(runbook, value, extras)
    if namespace:
        variables["k8s_namespace"] = namespace
    if limit and not inventories:
        raise BadInput("--limit chooses among the hosts of an inventory. Pass one with -i.")
    for inventory in inventories:
        if "," not in inventory and not (inventory and Path(inventory).exists()):
            raise BadInput(f"There is no inventory {inventory!r}.")
    invocation = Invocation(
        offer=Offer(digest=approve, yes=yes),
        reason=reason,
        selection=Selection(kubeconfig=kubeconfig, context=context),
        has_inventory=bool(inventories),
    )
    colour = Style.of(sys.stderr).colour
    frontend = TerminalFrontend(verbose=verbose > 0)
    try:
        request = Launch(runbook, variables, invocation, check, inventories, limit, verbose, colour)
        events = launch(request, frontend)
    finally:
        frontend.close()
    report = summarise(events, fail_on=None if check else fail_on)
    _print(report, output, plan_seen=frontend.asked and sys.stdout.isatty())
    return report.exit_code


def _require_text(arguments: list[str]) -> None:
    for argument in arguments:
        try:
            argument.encode()
        except UnicodeError:
            raise BadInput(f"The argument {argument!a} is not valid UTF-8.") from None


def _print(report: Report, output: str, *, plan_seen: bool) -> None:
    if output == "json":
        emit(render_json(report))
    elif report.error and not (report.findings or report.tables or report.plan):
        style = Style.of(sys.stderr)
        for line in report.error.splitlines():
            print(f"{style.graded('error')}: {style.paint(line, None)}", file=sys.stderr)
    else:
        approvable = report.exit_code in (ExitCode.DONE, ExitCode.NOTHING_CHANGED)
        approve_with = f"{_this_command()} --approve " if approvable else None
        style = Style.of(sys.stdout)
        emit(render_report(report, style, plan_seen=plan_seen, approve_with=approve_with))


def _this_command() -> str:
    """As it was typed, without the flags that a digest replaces."""
    words = []
    remaining = iter(sys.argv[1:])
    for word in remaining:
        if word == "--approve":
            next(remaining, None)
        elif word not in ("--check", "--yes") and not word.startswith("--approve="):
            words.append(word)
    return wording.command("tf-runbook", *words)
