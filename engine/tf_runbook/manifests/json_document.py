"""One value of a JSON stream.

The standard decoder has no limits and no positions, so a scan of the tokens supplies both.
"""

import json
import math
import re
from collections.abc import Collection, Iterator
from typing import Any

from tf_runbook.kube.fields import FieldPath
from tf_runbook.manifests.problems import (
    MOST_DEPTH,
    MOST_NODES,
    START,
    TOO_DEEP,
    TOO_MANY_NODES,
    Overridden,
    Position,
    Spot,
    Unparsable,
)
from tf_runbook.manifests.scalars import as_json_number

_TOKEN = re.compile(r'[][{}]|"(?:[^"\\]++|\\.)*+"?|[^][{}\s,:"]++')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def _number(text: str) -> int | float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return as_json_number(number)


def _without_lone_surrogates(value: Any) -> Any:
    """Go reads one as U+FFFD. Python keeps it, and then cannot encode the string."""
    units = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
    return json.loads(units.decode("utf-16", "replace"))


class JsonDocument:
    """The value that begins at `text[start]`, which is at `position` in its file."""

    ignored_from: Position | None = None

    def __init__(self, text: str, start: int = 0, position: Position = START) -> None:
        self._text, self._start, self._first = text, start, position
        self._cursor = start, position
        self._has_duplicates = False
        self._check_limits()
        decoder = json.JSONDecoder(
            object_pairs_hook=self._mapping,
            parse_float=_number,
            parse_constant=_number,
        )
        try:
            self.value, self.end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            message = f"Not valid JSON: {error.msg.removesuffix(' at').removesuffix(' starting')}."
            raise Unparsable("syntax", message, self.position_of(error.pos)) from None
        except ValueError:
            message = "Not valid JSON: a number is NaN, infinite or too long."
            raise Unparsable("syntax", message, position) from None
        if _SURROGATE.search(text, start, self.end):
            self.value = _without_lone_surrogates(self.value)
        self.overridden = self._duplicates() if self._has_duplicates else []

    def locate(self, paths: Collection[FieldPath]) -> dict[FieldPath, Spot]:
        """The spot of each of the paths, and of their ancestors, that the document has."""
        wanted = {path[:depth] for path in paths for depth in range(len(path) + 1)}
        return {
            path: Spot(self.position_of(key), self.position_of(value))
            for path, key, value, _ in self._walk()
            if path in wanted
        }

    def position_of(self, offset: int) -> Position:
        # Offsets mostly ascend, so count on from the last one.
        if offset < self._cursor[0]:
            self._cursor = self._start, self._first
        known, (line, column) = self._cursor
        breaks = self._text.count("\n", known, offset)
        column = offset - self._text.rfind("\n", 0, offset) if breaks else column + offset - known
        self._cursor = offset, Position(line + breaks, column)
        return self._cursor[1]

    def _mapping(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        self._has_duplicates |= len(mapping) < len(pairs)
        return mapping

    def _check_limits(self) -> None:
        depth = nodes = 0
        text = self._text
        for token in _TOKEN.finditer(text, self._start):
            first = text[token.start()]
            if first in "]}":
                depth -= 1
            else:
                nodes += 1
                depth += first in "[{"
                if depth > MOST_DEPTH or nodes > MOST_NODES:
                    message = TOO_DEEP if depth > MOST_DEPTH else TOO_MANY_NODES
                    raise Unparsable("limit", message, self.position_of(token.start()))
            if depth <= 0:
                return

    def _duplicates(self) -> list[Overridden]:
        return [
            Overridden(str(path[-1]), self.position_of(key))
            for path, key, _, repeated in self._walk()
            if repeated
        ]

    def _walk(self) -> Iterator[tuple[FieldPath, int, int, bool]]:
        """Each value's path, the offsets of its key and itself, and whether its key is a repeat."""
        tokens = _TOKEN.finditer(self._text, self._start, self.end)
        # The path of each open container, whether it is a mapping, and its keys so far.
        open_: list[tuple[FieldPath, bool, set[str | int]]] = []
        for token in tokens:
            if token[0] in "]}":
                open_.pop()
                continue
            key, repeated = token.start(), False
            path: FieldPath = ()
            if open_:
                parent, is_mapping, seen = open_[-1]
                step = json.loads(token[0]) if is_mapping else len(seen)
                token = next(tokens) if is_mapping else token
                path, repeated = (*parent, step), step in seen
                seen.add(step)
            yield path, key, token.start(), repeated
            if token[0] in "[{":
                open_.append((path, token[0] == "{", set()))
