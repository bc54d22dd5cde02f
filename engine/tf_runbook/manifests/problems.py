"""The limits on input, and the ways a file can be unreadable."""

from typing import Literal, NamedTuple

MOST_BYTES = 64 * 1024 * 1024
MOST_DEPTH = 100
MOST_NODES = 1_000_000

TOO_LARGE = "The file is over the size limit of 64 MiB."
TOO_DEEP = f"The document is over the nesting limit of {MOST_DEPTH}."
TOO_MANY_NODES = f"The input is over the limit of {MOST_NODES:,} nodes, with aliases expanded."

Cause = Literal["access", "syntax", "template", "limit"]


class Position(NamedTuple):
    """Counted from 1, in characters."""

    line: int
    column: int


START = Position(1, 1)


class Spot(NamedTuple):
    """Where a field's key and value begin. An item of a list has no key of its own."""

    key: Position
    value: Position


class Overridden(NamedTuple):
    """A key whose value is thrown away in favour of a later one."""

    key: str
    position: Position
    by_merge: bool = False


class Unparsable(Exception):
    def __init__(self, cause: Cause, message: str, position: Position = START) -> None:
        super().__init__(message)
        self.cause = cause
        self.position = position
