"""Finding what in a playbook could act without passing the gate.

This catches mistakes. It is no sandbox: credentials remain the boundary.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tf_runbook.catalog.runbooks import PREFIX, Runbook
from tf_runbook.catalog.sources import files_under
from tf_runbook.model.changes import Risk
from tf_runbook.model.errors import BadInput
from tf_runbook.systems.files import read_yaml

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
    return action.startswith(PREFIX) or builtin in _HARMLESS


def foreign_parts(runbook: Runbook) -> list[str]:
    """A phrase for each part that is not gated."""
    return [phrase for _, phrase in foreign_places(runbook)]


def effective_risk(runbook: Runbook) -> Risk:
    return "high" if foreign_parts(runbook) else runbook.risk


def foreign_places(runbook: Runbook) -> Iterator[tuple[object, str]]:
    """Each phrase, after the mapping that holds the part."""
    for play in runbook.plays:
        yield from ((play, f"the keyword {key}") for key in _PLAY_IMPORTS if key in play)
        if "hosts" in play and play.get("gather_facts") is not False:
            yield play, "fact gathering (set gather_facts: false)"
    for task in runbook.tasks:
        for key in map(str, task):
            if not _TASK_KEYWORD.fullmatch(key) and not is_gated_action(key):
                yield task, f"{key} in the task {task.get('name', 'without a name')!r}"
    yield from _lookups(runbook.plays, None)
    yield from ((runbook.plays[0], phrase) for phrase in _in_variable_files(runbook.path.parent))


def _in_variable_files(folder: Path) -> Iterator[str]:
    """Ansible loads these beside a playbook unasked, and runs a lookup when its value is used."""
    for name in ("group_vars", "host_vars"):
        for path in files_under(folder / name):
            if path.suffix in ("", ".yml", ".yaml", ".json") and not path.name.startswith("."):
                shown = path.relative_to(folder)
                try:
                    lookups = list(_lookups(read_yaml(path, "file"), None))
                except BadInput:
                    yield f"{shown}, which cannot be read"
                else:
                    yield from (f"{phrase} of {shown}" for _, phrase in lookups)


def _lookups(
    value: Any, holder: object, is_expression: bool = False
) -> Iterator[tuple[object, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _lookups(key, value)
            yield from _lookups(item, value, key in _EXPRESSIONS)
    elif isinstance(value, list):
        for item in value:
            yield from _lookups(item, holder, is_expression)
    elif isinstance(value, str):
        is_template = "{{" in value or "{%" in value
        template = value if is_template else f"{{{{ {value} }}}}" if is_expression else ""
        if _calls_lookup(template):
            yield holder, f"the lookup in {value!r}"


def _calls_lookup(template: str) -> bool:
    if not any(name in template for name in _LOOKUPS):
        return False
    import jinja2

    try:
        names = jinja2.Environment().parse(template).find_all(jinja2.nodes.Name)
    except jinja2.TemplateSyntaxError:
        return True  # What cannot be read cannot be cleared.
    return any(node.name in _LOOKUPS for node in names)
