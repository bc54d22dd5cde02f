"""Finding what in a playbook could act without passing the gate.

This catches mistakes. It is no sandbox: credentials remain the boundary.
"""

import re
from collections.abc import Iterator
from typing import Any

from tf_runbook.catalog.runbooks import Runbook

_HARMLESS = ("assert", "debug", "fail", "set_fact")
_LOOKUPS = ("lookup", "query", "q")
_EXPRESSIONS = ("when", "that", "var", "until", "failed_when", "changed_when", "break_when")
_PLAY_IMPORTS = ("roles", "vars_files", "import_playbook", "ansible.builtin.import_playbook")
_TASK_KEYWORD = re.compile(
    "any_errors_fatal|args|async|become(_exe|_flags|_method|_user)?|changed_when|check_mode"
    "|collections|connection|debugger|delay|delegate_facts|delegate_to|diff|environment"
    "|failed_when|ignore_errors|ignore_unreachable|listen|loop|loop_control|module_defaults|name"
    "|no_log|notify|poll|port|register|remote_user|retries|run_once|tags|throttle|timeout|until"
    "|vars|when"
)


def is_gated_action(action: str) -> bool:
    builtin = action.removeprefix("ansible.builtin.")
    return action.startswith("tf_runbook.ops.") or builtin in _HARMLESS


def foreign_parts(runbook: Runbook) -> list[str]:
    """A phrase for each part that is not gated."""
    parts = []
    for play in runbook.plays:
        parts += [f"the keyword {key}" for key in _PLAY_IMPORTS if key in play]
        if "hosts" in play and play.get("gather_facts") is not False:
            parts.append("fact gathering (set gather_facts: false)")
    for task in runbook.tasks:
        for key in map(str, task):
            if not _TASK_KEYWORD.fullmatch(key) and not is_gated_action(key):
                parts.append(f"{key} in the task {task.get('name', 'without a name')!r}")
    return [*parts, *(f"the lookup in {text!r}" for text in _with_lookups(runbook.plays))]


def _with_lookups(value: Any, is_expression: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _with_lookups(key)
            yield from _with_lookups(item, key in _EXPRESSIONS)
    elif isinstance(value, list):
        for item in value:
            yield from _with_lookups(item, is_expression)
    elif isinstance(value, str):
        templates = [value] if "{{" in value or "{%" in value else []
        if is_expression and not templates:
            templates = [f"{{{{ {value} }}}}"]
        yield from (value for template in templates if _calls_lookup(template))


def _calls_lookup(template: str) -> bool:
    if not any(name in template for name in _LOOKUPS):
        return False
    import jinja2

    try:
        names = jinja2.Environment().parse(template).find_all(jinja2.nodes.Name)
    except jinja2.TemplateSyntaxError:
        return True  # What cannot be read cannot be cleared.
    return any(node.name in _LOOKUPS for node in names)
