"""Reading the small YAML files that people hand over: kubeconfigs, inputs, runbooks."""

from pathlib import Path
from typing import Any

import yaml

from tf_runbook.kube.yaml_hints import yaml_hint
from tf_runbook.model.errors import BadInput

_MOST_BYTES = 16 * 2**20
_MOST_NESTING = 100
_MOST_NODES = 1_000_000


class _Loader(yaml.CSafeLoader):
    """Lets Ansible's `!unsafe` and `!vault` through as text."""


for _tag in ("!unsafe", "!vault"):
    _Loader.add_constructor(_tag, lambda _loader, node: str(node.value))


def read_bytes(path: Path, what: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read the {what} {path}: {error.strerror}.") from None
    if len(content) > _MOST_BYTES:
        raise BadInput(f"The {what} {path} is larger than {_MOST_BYTES // 2**20} MiB.")
    return content


def read_yaml(path: Path, what: str, *, all_text: bool = False) -> Any:
    return parse_yaml(read_bytes(path, what), f"{what} {path}", all_text=all_text)


def parse_yaml(content: bytes, source: str, *, all_text: bool = False) -> Any:
    """Parse one document. With `all_text` scalars stay as typed: `no` and `010` are text."""
    try:
        _check_limits(content, source)
        loader = yaml.CBaseLoader if all_text else _Loader
        documents = [d for d in yaml.load_all(content, Loader=loader) if d not in (None, "")]
    except yaml.MarkedYAMLError as error:
        # The parser's own message quotes the line, which may hold a token.
        number = error.problem_mark.line + 1 if error.problem_mark else 0
        line = f" at line {number}" if number else ""
        hint = yaml_hint(content.splitlines()[:number][-2:])
        raise BadInput(f"The {source} is not valid YAML{line}: {error.problem}.{hint}") from None
    except yaml.YAMLError:
        raise BadInput(f"The {source} is not text in UTF-8, or in UTF-16 with a BOM.") from None
    except ValueError as error:
        raise BadInput(f"The {source} has a value that cannot be read: {error}.") from None
    if len(documents) > 1:
        raise BadInput(f"The {source} holds {len(documents)} YAML documents, not one.")
    return documents[0] if documents else None


def _check_limits(content: bytes, source: str) -> None:
    """Count before loading: the C loader overflows its stack on deep nesting."""
    nodes = 0
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in yaml.parse(content, Loader=yaml.CBaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
            sizes[event.anchor] = _MOST_NODES  # An alias inside its own anchor never ends.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = nodes - start
        nodes += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > _MOST_NESTING:
            raise BadInput(f"The {source} nests deeper than {_MOST_NESTING} levels.")
        if nodes > _MOST_NODES:
            raise BadInput(f"The {source} expands to more than a million nodes.")
