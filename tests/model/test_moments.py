"""Times as people type them."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tf_runbook.model.errors import BadInput
from tf_runbook.model.moments import format_moment, parse_moment

NOW = datetime(2026, 3, 1, 16, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-01T14:05:00Z",
        "2026-03-01t14:05:00.000000000z",
        " 2026-03-01  14:05 ",
        "2026-03-01 14:05:00 UTC",
        "2026-03-01T22:05:00+08:00",
        "2026-03-01 22:05 +0800",
        "2026-03-01 22:05 UTC+8",
        "2026-03-01 19:35+5:30",
        "2026-03-01 6:05 -08",
        "2026-03-01 14:05:00 +0000 UTC",
        "2h ago",
        "120 Minutes ago",
        "1h60m ago",
    ],
)
def test_the_same_moment(text):
    assert format_moment(parse_moment(text, NOW)) == "2026-03-01T14:05:00Z"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "ago",
        "2h",
        "14:05",
        "2026-03-01",
        "2026-02-30 10:00",
        "2026-03-01 14:05 PST",
        "99999d ago",
    ],
)
def test_what_is_no_time_or_is_ambiguous(text):
    with pytest.raises(BadInput):
        parse_moment(text, NOW)


@given(st.integers(0, 10**9), st.integers(-48, 56), st.sampled_from("T "))
def test_any_offset_reads_back(seconds, quarters, separator):
    moment = NOW + timedelta(seconds=seconds)
    local = moment.astimezone(timezone(timedelta(minutes=15 * quarters)))
    assert parse_moment(local.isoformat(separator), NOW) == moment


@given(st.text("0123456789-:+TZ .,hagoUTC", max_size=30))
def test_any_text_is_a_time_or_bad_input(text):
    with suppress(BadInput):
        assert parse_moment(text, NOW).tzinfo == UTC
