"""Keeping Ctrl-C from coming between a write and its record."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect SIGINT and SIGTERM, and deliver them on leaving.

    A signal mask would not do: it covers one thread, and a worker has others on which the
    signal would land and still run Python's handler.
    """
    pending: list[int] = []
    previous = {
        number: signal.signal(number, lambda received, _frame: pending.append(received))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield pending
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if pending:
            signal.raise_signal(pending[0])
