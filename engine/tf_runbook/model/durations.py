"""Lengths of time, as people type and read them."""

import re
from datetime import timedelta

from tf_runbook.model.errors import BadInput

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_UNIT = r"d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?"
_PART = re.compile(rf"([0-9]{{1,6}}(?:\.[0-9]+)?) *({_UNIT}) *")


def parse_duration(text: str) -> timedelta:
    """Read `90s`, `10m`, `1h30m` or `10 minutes`. A bare number is ambiguous, except 0."""
    typed = text.strip().lower()
    if typed == "0":
        return timedelta()
    parts = _PART.findall(typed)
    if not parts or _PART.sub("", typed):
        raise BadInput(f"{text!r} is not a length of time. Give a unit, as in 90s, 10m or 1h30m.")
    return timedelta(seconds=sum(float(count) * _SECONDS[unit[0]] for count, unit in parts))


def format_duration(length: timedelta) -> str:
    """The two largest units; seconds only under ten minutes."""
    left = max(0, int(length.total_seconds()))
    units = "dh" if left >= 86400 else "hm" if left >= 600 else "ms"
    text = ""
    for unit in units:
        count, left = divmod(left, _SECONDS[unit])
        if count:
            text += f"{count}{unit}"
    return text or "0s"
