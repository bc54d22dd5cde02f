"""Running a runbook through ansible-playbook's own entry point, in a forked child.

The parent stays outside Ansible, so it can prompt, and can report however the child ends.
"""

import gc
import json
import locale
import os
import re
import select
import signal
import socket
import sys
import tempfile
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn, Protocol

from tf_runbook.catalog.runbooks import Runbook, collections_root, shipped_folder
from tf_runbook.model.errors import ExitCode
from tf_runbook.model.report import Stop
from tf_runbook.runs.invocation import Invocation, Link, set_invocation
from tf_runbook.runs.store import Event, StepFinished, Stopped, Store
from tf_runbook.runs.summary import has_unapplied_changes

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_ANSIBLE_BAD_INPUT = (1, 4, 5)


class Frontend(Protocol):
    def step(self, name: str) -> None: ...

    def progress(self, text: str) -> None: ...

    def ansible_output(self, output: bytes) -> None: ...

    def ask(self, question: str, events: Sequence[Event]) -> str | None: ...


@dataclass(frozen=True)
class Launch:
    runbook: Runbook
    variables: Mapping[str, Any]
    invocation: Invocation
    check: bool = False
    inventories: Sequence[str] = ()
    limit: str | None = None
    verbosity: int = 0
    colour: bool = False


def launch(request: Launch, frontend: Frontend) -> list[Event]:
    """Run to the end, and give the store's events. An unfinished run has a `Stopped`."""
    with tempfile.TemporaryDirectory(prefix="tf-runbook-") as temporary:
        store = Store(Path(temporary) / "store")
        store.start(request.runbook.name)
        ours, theirs = socket.socketpair()
        output, output_end = os.pipe()
        sys.stdout.flush()
        sys.stderr.flush()
        child = os.fork()
        if child == 0:
            ours.close()
            os.close(output)
            set_invocation(
                replace(request.invocation, store_folder=store.folder, link=Link(theirs))
            )
            _become_ansible(request, temporary, output_end)
        theirs.close()
        os.close(output_end)
        with ours:
            supervisor = _Supervisor(child, ours, output, store, frontend)
            status = supervisor.serve()
        if stop := _why_unfinished(store, status, supervisor):
            store.add(Stopped("localhost", stop))
        return store.events()


class _Interrupt(BaseException):
    pass


class _Supervisor:
    def __init__(
        self, child: int, link: socket.socket, output: int, store: Store, frontend: Frontend
    ) -> None:
        self.interrupted = False
        self.ansible_said = b""
        self._child, self._link, self._output = child, link, output
        self._store, self._frontend = store, frontend
        self._asking = False

    def serve(self) -> int:
        """Returns once every worker has let go of the link, so no write is still under way."""
        previous = {number: signal.getsignal(number) for number in _STOP_SIGNALS}
        for number, handler in previous.items():
            if handler != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, self._interrupt)
        try:
            self._relay()
        finally:
            os.close(self._output)
            for number, handler in previous.items():
                signal.signal(number, handler)
        return os.waitstatus_to_exitcode(os.waitpid(self._child, 0)[1])

    def _relay(self) -> None:
        sources = [self._output, self._link.fileno()]
        unread = b""
        while sources:
            for source in select.select(sources, [], [])[0]:
                data = b""
                with suppress(ConnectionResetError):
                    data = os.read(source, 2**16)
                if not data:
                    sources.remove(source)
                elif source == self._output:
                    self.ansible_said = (self.ansible_said + data)[-(2**16) :]
                    self._frontend.ansible_output(data)
                else:
                    *lines, unread = (unread + data).split(b"\n")
                    for line in lines:
                        self._dispatch(*json.loads(line))

    def _dispatch(self, kind: str, text: str) -> None:
        if kind == "step":
            self._frontend.step(text)
        elif kind == "progress":
            self._frontend.progress(text)
        elif not self.interrupted:
            with suppress(_Interrupt, BrokenPipeError):
                self._asking = True
                answer = self._frontend.ask(text, self._store.events())
                self._asking = False
                self._link.sendall(json.dumps(answer).encode() + b"\n")

    def _interrupt(self, _number: int, _frame: object) -> None:
        if not self.interrupted:
            self.interrupted = True
            # Workers look at the link before each write.
            with suppress(OSError):
                self._link.shutdown(socket.SHUT_WR)
            os.kill(self._child, signal.SIGTERM)
        if self._asking:
            self._asking = False
            raise _Interrupt


def _why_unfinished(store: Store, status: int, supervisor: _Supervisor) -> Stop | None:
    if supervisor.interrupted:
        return Stop(exit_code=ExitCode.NOTHING_CHANGED, message="The run was interrupted.")
    if store.find(Stopped) or (status in (2, 3) and has_unapplied_changes(store.events())):
        return None
    started = bool(store.find(StepFinished))
    said = supervisor.ansible_said.decode(errors="replace")
    if status == 0 and (started or "TASK [" in said):
        return None
    if status == 0:
        message = "No step ran: no host of the inventory matches the runbook's hosts."
        return Stop(exit_code=ExitCode.BAD_INPUT, message=message)
    if unmatched := re.search(
        r"Could not match supplied host pattern, ignoring: ([^\s\x1b]*)", said
    ):
        message = (
            f"No host of the inventory matches {unmatched[1]}. "
            "`ansible-inventory -i FILE --graph` lists its hosts."
        )
        return Stop(exit_code=ExitCode.BAD_INPUT, message=message)
    reason = said.partition("[ERROR]: ")[2].split("\n\n")[0] or said[-400:]
    bad_input = status in _ANSIBLE_BAD_INPUT and not started
    return Stop(
        exit_code=ExitCode.BAD_INPUT if bad_input else ExitCode.FAILED,
        message=f"Ansible stopped with status {status}: {' '.join(reason.split())[:600]}",
    )


def _become_ansible(request: Launch, temporary: str, output: int) -> NoReturn:
    status = 250
    try:
        # Ctrl-C goes to the parent alone, which knows how to stop safely.
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        os.environ.update(_environment(request, temporary))
        _use_utf8_locale()
        gc.disable()  # The process is short-lived, and collecting costs a fifth of its time.
        from ansible.cli.playbook import main

        main(_arguments(request))
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 1
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)


def _arguments(request: Launch) -> list[str]:
    arguments = ["ansible-playbook", str(request.runbook.path)]
    arguments += ["--extra-vars", json.dumps(_as_plain_text(request.variables))]
    arguments += [f"--inventory={inventory}" for inventory in request.inventories]
    arguments += [f"--limit={request.limit}"] if request.limit else []
    arguments += ["--check"] if request.check else []
    return arguments + ["-v"] * (request.verbosity - 1)


def _as_plain_text(value: Any) -> Any:
    """Extra variables are templates unless marked so."""
    if isinstance(value, str):
        return {"__ansible_unsafe": value}
    if isinstance(value, Mapping):
        return {key: _as_plain_text(item) for key, item in value.items()}
    return [_as_plain_text(item) for item in value] if isinstance(value, list) else value


def _environment(request: Launch, temporary: str) -> dict[str, str]:
    """Settings that an ansible.cfg written for other playbooks must not change."""
    settings = {
        # First, or a copy of the collection from Galaxy would shadow this one.
        "COLLECTIONS_PATH": str(collections_root()),
        "COLLECTIONS_SCAN_SYS_PATH": "true",
        "CALLBACK_PLUGINS": str(shipped_folder() / "callback_plugins"),
        "STDOUT_CALLBACK": "default",
        "STRATEGY": "linear",
        "RUN_TAGS": "all",
        "SKIP_TAGS": "never",
        "LOCAL_TEMP": temporary,
        "LOCALHOST_WARNING": "false",
        "INVENTORY_UNPARSED_WARNING": "false",
        "INVENTORY_ANY_UNPARSED_IS_FAILED": str(bool(request.inventories)),
        "INVENTORY_UNPARSED_FAILED": str(bool(request.inventories)),
        "HOST_PATTERN_MISMATCH": "error",
        "ENABLE_TASK_DEBUGGER": "false",
        "NOCOWS": "true",
        "NOCOLOR": str(not request.colour),
        "FORCE_COLOR": str(request.colour),
    }
    if not request.inventories:
        # A default inventory could turn a run on one cluster into a run on many.
        settings["INVENTORY"] = os.devnull
    return {f"ANSIBLE_{name}": value for name, value in settings.items()}


def _use_utf8_locale() -> None:
    """Ansible refuses to start in any other, which cron and minimal images lack."""
    for name in ("", "C.UTF-8", "en_US.UTF-8"):
        with suppress(locale.Error, ValueError):
            locale.setlocale(locale.LC_ALL, name)
            if (locale.getlocale()[1] or "").lower() in ("utf-8", "utf8"):
                os.environ.update({"LC_ALL": name} if name else {})
                return
