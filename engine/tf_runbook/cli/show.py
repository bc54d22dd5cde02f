"""`tf-runbook show`."""

import sys

import click

from tf_runbook.catalog.runbooks import Runbook, find_runbook
from tf_runbook.cli.options import complete_runbook, emit, output_option
from tf_runbook.model.report import SCHEMA_VERSION
from tf_runbook.reports.documents import render_json
from tf_runbook.reports.terminal import Style, paragraphs

_APPROVAL = {
    "low": "It only reads.",
    "medium": "Approve with y at a terminal; unattended, with --yes or the plan's digest.",
    "high": "Approve by typing the target's name; unattended, only with the plan's digest.",
}


@click.command("show")
@click.argument("name", shell_complete=complete_runbook)
@output_option
def command(name: str, output: str) -> None:
    """Show a runbook's steps, inputs and risk."""
    runbook = find_runbook(name)
    steps = [str(task.get("name", "(no name)")) for task in runbook.tasks]
    if output == "text":
        emit(_render(runbook, steps, name, Style.of(sys.stdout)))
        return
    document = {
        "schema": SCHEMA_VERSION,
        "name": runbook.name,
        "title": runbook.title,
        "description": runbook.description,
        "risk": runbook.risk,
        "inputs": runbook.schema,
        "steps": steps,
        "file": str(runbook.path),
    }
    emit(render_json(document))


def _render(runbook: Runbook, steps: list[str], typed: str, style: Style) -> str:
    required = runbook.schema.get("required", [])
    inputs = []
    usage = f"tf-runbook run {typed}"
    for position, (name, spec) in enumerate(runbook.inputs.items()):
        default = f"default {spec['default']}" if "default" in spec else "optional"
        inputs.append(
            f"  {style.paint(name, 'cyan')} ({'required' if name in required else default})"
        )
        choices = f" One of {', '.join(map(str, spec['enum']))}." if "enum" in spec else ""
        inputs += style.prose(f"{spec.get('description', '')}{choices}", 4)
        word = name.upper() if position == 0 else f"-e {name}=..."
        usage += f" {word}" if name in required else f" [{word}]"
    return paragraphs(
        [f"{style.paint(runbook.name, 'bold')}: {style.paint(runbook.title, None)}"],
        style.prose(runbook.description.strip()) if runbook.description else [],
        [f"Risk: {style.graded(runbook.risk)}. {_APPROVAL[runbook.risk]}"],
        [style.paint("Inputs", "bold"), *inputs] if inputs else [],
        [
            style.paint("Steps", "bold"),
            *(line for n, step in enumerate(steps, 1) for line in style.prose(f"{n}. {step}", 2)),
        ],
        [style.paint("Usage", "bold"), "  " + style.paint(usage, "cyan")],
    )
