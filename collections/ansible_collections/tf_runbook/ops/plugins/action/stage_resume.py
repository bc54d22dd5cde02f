from typing import Any

from ansible_collections.tf_runbook.ops.plugins.plugin_utils.base import (
    Result,
    RunArguments,
    RunbookAction,
    found,
)
from tf_runbook.runs.recovering import stage_recovery
from tf_runbook.runs.step import Step


class ActionModule(RunbookAction):
    arguments = RunArguments

    def perform(self, step: Step, arguments: RunArguments, task_vars: dict[str, Any]) -> Result:
        return found(stage_recovery(step, arguments.run_id, "resume"))
