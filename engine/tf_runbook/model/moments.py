"""Points in time, as people type and read them."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from tf_runbook.model.durations import parse_duration
from tf_runbook.model.errors import BadInput

_ZONE_NAME = re.compile(r" ?(?:UTC|GMT)(?=$|[+-])")
_CLOCK = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]+([0-9]{1,2})(:[0-9:.,]+) ?(Z|[+-][0-9:]+)?")
_YEARS = range(2000, 3000)


def parse_moment(text: str, now: datetime) -> datetime:
    """In UTC. A time with no offset is taken as UTC, which is what logs and events show."""
    typed = " ".join(text.split()).upper()
    if typed == "NOW":
        return now
    moment = None
    with suppress(ValueError, OverflowError, BadInput):
        if typed.endswith("AGO"):
            moment = now - parse_duration(typed.removesuffix("AGO"))
        elif parts := _CLOCK.fullmatch(_ZONE_NAME.sub("", typed)):
            day, hour, rest, offset = parts.groups()
            moment = datetime.fromisoformat(f"{day}T{hour:0>2}{rest}{_whole(offset)}")
            moment = moment.astimezone(UTC)
    if moment is None or moment.year not in _YEARS:
        raise BadInput(
            f"{text!r} is not a time. Write 2026-03-01T14:05:00Z, '2026-03-01 22:05 +08:00' "
            "or '2h ago'."
        )
    return moment


def _whole(offset: str | None) -> str:
    """`+8` and `+5:30` as ISO 8601 wants them."""
    return re.sub(r"^([+-])([0-9])(?=$|:)", r"\g<1>0\2", offset or "Z")


def format_moment(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
