"""Waiting for a cluster to catch up."""

import time
from collections.abc import Callable
from datetime import timedelta

from tf_runbook.model.durations import format_duration
from tf_runbook.runs.invocation import Operator

_LONGEST_PAUSE_S = 2.0
_QUIET_S = 2.0


def wait_while(busy: Callable[[], bool], limit: timedelta, operator: Operator, what: str) -> None:
    """Returns when `busy` is false, the time is up, or nobody waits for the result."""
    started = time.monotonic()
    pause, next_word = 0.1, _QUIET_S
    while busy() and operator.is_present():
        elapsed = time.monotonic() - started
        left = limit.total_seconds() - elapsed
        if left <= 0:
            return
        if elapsed >= next_word:
            so_far = format_duration(timedelta(seconds=elapsed))
            operator.progress(f"Waiting for {what}: {so_far} of at most {format_duration(limit)}")
            next_word = elapsed + 15
        time.sleep(min(pause, left))
        pause = min(pause * 1.5, _LONGEST_PAUSE_S)
