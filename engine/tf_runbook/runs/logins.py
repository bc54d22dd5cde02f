"""Kubeconfig entries and credentials, shared by a run's workers without touching the disk.

Ansible imports action plugins before it forks, so every worker inherits this one anonymous
mapping. A credential plugin therefore runs once per run, and a `kubectl config use-context`
in another terminal cannot move a run to another cluster halfway.
"""

import hashlib
import mmap
from collections.abc import Callable
from typing import TypeVar

import msgspec

from tf_runbook.model.changes import Selection
from tf_runbook.runs.store import Store
from tf_runbook.systems.kubernetes.credentials import Credentials, obtain_credentials
from tf_runbook.systems.kubernetes.kubeconfig import Access, load_access
from tf_runbook.systems.kubernetes.transport import Transport

T = TypeVar("T")

_LENGTH_BYTES = 4
_MEMORY = mmap.mmap(-1, 32 * 2**20)  # Pages cost nothing until they are used.


def connect(store: Store, selection: Selection, run_id: str) -> Transport:
    key = hashlib.sha256(msgspec.json.encode((run_id, selection))).hexdigest()[:16]
    access = _shared(store, f"access-{key}", Access, lambda: load_access(selection))

    def login(stale: Credentials | None) -> Credentials:
        return _shared(
            store,
            f"credentials-{key}",
            Credentials,
            lambda: obtain_credentials(access),
            usable=lambda known: known != stale and not known.expired,
        )

    return Transport(access, login, run_id)


def _shared(
    store: Store,
    key: str,
    shape: type[T],
    create: Callable[[], T],
    usable: Callable[[T], bool] = lambda _known: True,
) -> T:
    # The lock for a key is held while a plugin runs; the lock for the memory is not.
    with store.lock(key):
        with store.lock("memory"):
            encoded = _load().get(key)
        if encoded and usable(known := msgspec.msgpack.decode(encoded, type=shape)):
            return known
        value = create()
        with store.lock("memory"):
            content = msgspec.msgpack.encode({**_load(), key: msgspec.msgpack.encode(value)})
            _MEMORY[: _LENGTH_BYTES + len(content)] = len(content).to_bytes(_LENGTH_BYTES) + content
        return value


def _load() -> dict[str, bytes]:
    length = int.from_bytes(_MEMORY[:_LENGTH_BYTES])
    content = _MEMORY[_LENGTH_BYTES : _LENGTH_BYTES + length]
    return msgspec.msgpack.decode(content, type=dict[str, bytes]) if length else {}
