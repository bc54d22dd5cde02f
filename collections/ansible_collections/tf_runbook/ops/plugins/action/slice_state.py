from typing import Any

from ansible_collections.tf_runbook.ops.plugins.plugin_utils.base import (
    NamedArguments,
    Result,
    RunbookAction,
    found,
)
from tf_runbook.runs.step import Step
from tf_runbook.slices.describe import describe_state


class StateArguments(NamedArguments, kw_only=True):
    absent_ok: bool = False


class ActionModule(RunbookAction):
    arguments = StateArguments

    def perform(self, step: Step, arguments: StateArguments, task_vars: dict[str, Any]) -> Result:
        state = describe_state(step.reader, arguments.name, absent_ok=arguments.absent_ok)
        return found(step.note(state))
