"""The lab's processes. Each is known by id and start time, so a reused id is never ended."""

import subprocess
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil


class Started(msgspec.Struct):
    name: str
    pid: int
    created: float

    def find(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            same = abs(_age_at_start(process) - self.created) < 0.05
            if same and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


def _age_at_start(process: psutil.Process) -> float:
    """Counted from boot, which setting the clock does not move."""
    return process.create_time() - psutil.boot_time()


class Processes:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._record = folder / "processes.json"
        self._children: list[subprocess.Popen[bytes]] = []

    def recorded(self) -> list[Started]:
        try:
            return msgspec.json.decode(self._record.read_bytes(), type=list[Started])
        except (FileNotFoundError, NotADirectoryError, msgspec.MsgspecError):
            return []

    def dead(self) -> list[str]:
        return [started.name for started in self.recorded() if self._ours(started) is None]

    def start(self, name: str, arguments: list[str], environment: dict[str, str]) -> None:
        with self.log(name).open("wb") as log:
            child = subprocess.Popen(
                arguments,
                cwd=self._folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._children.append(child)
        started = Started(name, child.pid, _age_at_start(psutil.Process(child.pid)))
        self._record.write_bytes(msgspec.json.encode([*self.recorded(), started]))

    def log(self, name: str) -> Path:
        return self._folder / f"{name}.log"

    def stop(self) -> int:
        """Their data is thrown away, so there is nothing to shut down gracefully."""
        running = [process for started in self.recorded() if (process := self._ours(started))]
        for process in reversed(running):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for child in self._children:
            child.wait()
        self._children.clear()
        psutil.wait_procs(running, timeout=3)
        self._record.unlink(missing_ok=True)
        return len(running)

    def _ours(self, started: Started) -> psutil.Process | None:
        """After a reboot the same id can start at the same moment, but not in this folder."""
        process = started.find()
        with suppress(psutil.Error):
            if process and Path(process.cwd()) == self._folder.resolve():
                return process
        return None
