"""The Kubernetes programs that the lab runs, installed once from conda-forge."""

import asyncio
import fcntl
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from tf_runbook.model.errors import BadInput, RunbookError
from tf_runbook.systems.folders import cache_folder

_KUBERNETES = "1.34"
_PACKAGES = (f"kubernetes-server {_KUBERNETES}.*", f"kubernetes-client {_KUBERNETES}.*", "etcd")
_NEEDED = ("etcd", "kube-apiserver")


def binaries_folder(progress: Callable[[str], None] = lambda _text: None) -> Path:
    if own := os.environ.get("TF_RUNBOOK_LAB_BIN"):
        if missing := [name for name in _NEEDED if not os.access(Path(own, name), os.X_OK)]:
            raise BadInput(f"TF_RUNBOOK_LAB_BIN is {own}, which has no {' or '.join(missing)}.")
        return Path(own).absolute()
    return conda_environment(f"kubernetes-{_KUBERNETES}", _PACKAGES, progress) / "bin"


def conda_environment(
    name: str, packages: Sequence[str], progress: Callable[[str], None] = lambda _text: None
) -> Path:
    """A folder in the user's cache with these packages, installed on first use."""
    prefix = cache_folder() / name
    prefix.mkdir(parents=True, exist_ok=True)
    complete = prefix / ".complete"
    with (cache_folder() / "install.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            progress(f"Installing {name} from conda-forge into {prefix} (once)")
            asyncio.run(_install(packages, prefix))
            complete.touch()
    return prefix


async def _install(packages: Sequence[str], prefix: Path) -> None:
    import rattler

    downloads = cache_folder() / "packages"
    try:
        async with asyncio.timeout(900):
            records = await rattler.solve(
                ["conda-forge"],
                packages,
                gateway=rattler.Gateway(cache_dir=downloads),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)
    except Exception as error:  # rattler's errors share no base class.
        raise RunbookError(
            f"Cannot install {', '.join(packages)} from conda-forge: {error or 'timed out'}. "
            "Offline, set TF_RUNBOOK_LAB_BIN to a folder with etcd and kube-apiserver."
        ) from None
