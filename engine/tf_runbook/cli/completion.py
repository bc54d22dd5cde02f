"""`tf-runbook completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from tf_runbook.cli.options import emit

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command("completion")
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    \b
    bash, zsh:  eval "$(tf-runbook completion bash)"
    fish:       tf-runbook completion fish | source
    """
    root = ctx.find_root().command
    emit(_SHELLS[shell](root, {}, "tf-runbook", "_TF_RUNBOOK_COMPLETE").source())
