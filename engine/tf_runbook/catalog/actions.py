"""The collection's actions and their arguments, from their pages and without Ansible."""

import ast
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from tf_runbook.catalog.runbooks import collections_root


def action_names() -> list[str]:
    return sorted(path.stem for path in (_plugins() / "modules").glob("[a-z]*.py"))


@cache
def options_of(action: str) -> dict[str, dict[str, Any]]:
    page = _documentation(_plugins() / "modules" / f"{action}.py")
    fragments = page.get("extends_documentation_fragment", [])
    options: dict[str, dict[str, Any]] = {}
    for fragment in [fragments] if isinstance(fragments, str) else fragments:
        path = _plugins() / "doc_fragments" / f"{fragment.rpartition('.')[2]}.py"
        options |= _documentation(path)["options"]
    return {**options, **page.get("options", {})}


def _plugins() -> Path:
    return collections_root() / "ansible_collections/tf_runbook/ops/plugins"


def _documentation(path: Path) -> Any:
    nodes = (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Assign))
    text = next(node.value for node in nodes if ast.unparse(node.targets[0]) == "DOCUMENTATION")
    return yaml.load(ast.literal_eval(text), yaml.CSafeLoader)
