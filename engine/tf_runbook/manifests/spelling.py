"""Telling a slip of the fingers from a different word.

Stricter than `wording.closest`, which helps with a word that is already known to be wrong. Here
the likeness is the only evidence, and a false match would fail a correct manifest.
"""

import re
import unicodedata
from functools import lru_cache

# Real keys that are one letter from a key that the rules read.
_LOOKALIKES = frozenset({"event", "events", "nvidia.com/pgpu", "nvidia.com/vgpu"})
_LONG_NAME = 12


@lru_cache(maxsize=4096)
def misspellings(meant: str, written: tuple[str, ...]) -> tuple[str, ...]:
    """The near misses among a mapping's keys, unless it has the right one too."""
    if meant in written:
        return ()
    return tuple(word for word in written if is_misspelling(word, meant))


def is_misspelling(written: str, meant: str) -> bool:
    if written == meant or written in _LOOKALIKES or abs(len(written) - len(meant)) > 6:
        return False
    domain, _, name = _bare(written).rpartition("/")
    meant_domain, _, meant_name = _bare(meant).rpartition("/")
    if name == meant_name:
        return _within(domain, meant_domain, 2 if len(meant_domain) >= _LONG_NAME else 1)
    allowed = 2 if len(meant_name) >= _LONG_NAME else 1
    return domain == meant_domain and _within(name, meant_name, allowed)


def _bare(key: str) -> str:
    return re.sub(r"[-_.\s]", "", unicodedata.normalize("NFKC", key).lower())


def _within(one: str, other: str, edits: int) -> bool:
    """Whether that many letters added, dropped, changed or swapped turn one into the other."""
    if one == other:
        return True
    if edits == 0 or abs(len(one) - len(other)) > edits:
        return False
    while one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    tails = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[1::-1]:
        tails.append((one[2:], other[2:]))
    return any(_within(left, right, edits - 1) for left, right in tails)
