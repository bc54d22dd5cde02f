"""`tf-runbook undo`."""

from tf_runbook.cli.recovery import recovery_command

command = recovery_command("undo", "Put back what a run changed, through the same gate.")
