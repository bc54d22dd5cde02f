"""Lines by number, without splitting a file that may be 64 MiB of line breaks."""

from bisect import bisect_left
from itertools import accumulate

_BLOCK = 1024


class Lines:
    def __init__(self, text: bytes) -> None:
        self._text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
        starts = range(0, len(self._text), _BLOCK)
        counts = (self._text.count(b"\n", start, start + _BLOCK) for start in starts)
        self._breaks_before_block = list(accumulate(counts, initial=0))

    def __len__(self) -> int:
        return self._breaks_before_block[-1] + 1

    def __getitem__(self, number: int) -> bytes:
        """Counted from 1. Empty outside the text."""
        if not 0 < number <= len(self):
            return b""
        block = max(0, bisect_left(self._breaks_before_block, number - 1) - 1)
        start = block * _BLOCK
        for _ in range(number - 1 - self._breaks_before_block[block]):
            start = self._text.index(b"\n", start) + 1
        end = self._text.find(b"\n", start)
        return self._text[start:end] if end >= 0 else self._text[start:]


def count_breaks(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")
