"""Timing whole processes, interleaved so that a busy machine slows each alike."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import psutil


@dataclass
class Contender:
    name: str
    arguments: Sequence[str]
    environment: Mapping[str, str]
    expected: str
    """Text that a right answer has, so that a quick failure cannot win."""
    prepare: Callable[[], None] = lambda: None
    """Runs before each timed process."""
    walls: list[float] = field(default_factory=list)
    peak_mb: float = 0

    @property
    def median(self) -> float:
        return statistics.median(self.walls)

    def run(self, *, watch_memory: bool = False) -> float:
        self.prepare()
        with tempfile.TemporaryFile("w+") as output:
            started = time.perf_counter()
            process = subprocess.Popen(
                self.arguments,
                env={**os.environ, **self.environment},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            while watch_memory and process.poll() is None:
                self.peak_mb = max(self.peak_mb, _family_mb(process.pid))
            process.wait()
            wall = time.perf_counter() - started
            output.seek(0)
            if self.expected not in (said := output.read()):
                raise SystemExit(f"{self.name} gave a wrong answer:\n{said[-3000:]}")
        return wall


def _family_mb(pid: int) -> float:
    """Proportional set size, which counts pages shared after a fork once."""
    total = 0
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total / 1e6


def race(contenders: Sequence[Contender], rounds: int) -> None:
    """The first run of each warms the caches and measures memory; it is not timed."""
    for contender in contenders:
        contender.run(watch_memory=True)
    for _ in range(rounds):
        for contender in contenders:
            contender.walls.append(contender.run())
    for each in contenders:
        spread = f"{min(each.walls):.2f} to {max(each.walls):.2f}"
        print(f"{each.name:44} {each.median:6.2f} s ({spread})  {each.peak_mb:4.0f} MB")


def target(what: str, value: float, limit: str, met: bool) -> bool:
    print(f"{what:44} {value:6.2f}   target {limit}: {'met' if met else 'MISSED'}")
    return met
