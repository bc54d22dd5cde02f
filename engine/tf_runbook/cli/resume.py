"""`tf-runbook resume`."""

from tf_runbook.cli.recovery import recovery_command

command = recovery_command("resume", "Plan and make what is left of a run that stopped.")
