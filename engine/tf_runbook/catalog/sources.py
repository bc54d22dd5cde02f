"""The files that decide what a playbook does, as far as reading it can tell."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tf_runbook.model.errors import BadInput
from tf_runbook.systems.files import read_yaml

# Ansible looks in these beside a playbook or an inventory without being told.
_FOLDERS = re.compile(r"roles|library|module_utils|\w+_plugins|(group|host)_vars|collections")
_SEARCHED = ("", "files", "templates", "vars", "tasks")
_LOADS = re.compile(r"(import|include)_\w+|(^|\.)(include|script)$|vars_files|^(file|dir|src)$")
_OUTPUTS = ("dest", "creates", "removes")
_PLAYBOOK_DIR = re.compile(r"\{\{\s*playbook_dir\s*\}\}/")
_TEMPLATE = re.compile(r"\{\{.*?\}\}")
_WORD = re.compile(r"[^\s'\"=;,|&()<>]+")
_REDIRECTION = re.compile(r">>?\s*\S+")


def source_digests(playbook: Path, inventories: Iterable[str]) -> dict[str, str]:
    """By path from the playbook's folder, so that a colleague's checkout gives the same."""
    root = playbook.parent
    found: set[Path] = set()
    named = [Path(each).absolute() for each in inventories if Path(each).exists()]
    for folder in {root, *(path.parent for path in named)}:
        with suppress(OSError):
            named += [path for path in folder.iterdir() if _FOLDERS.fullmatch(path.name)]
    pending = [playbook, *named]
    while pending:
        path = Path(os.path.normpath(pending.pop()))
        if path.is_dir():
            pending += files_under(path)
        elif path.is_file() and path not in found:
            found.add(path)
            pending += _named_in(path, root)
    return {os.path.relpath(path, root): _digest(path) for path in sorted(found)}


def files_under(folder: Path) -> Iterator[Path]:
    seen = set()
    for top, folders, names in os.walk(folder, followlinks=True):
        is_new = os.path.realpath(top) not in seen
        seen.add(os.path.realpath(top))
        folders[:] = sorted(f for f in folders if is_new and f not in (".git", "__pycache__"))
        yield from (Path(top, name) for name in sorted(names) if is_new)


def _named_in(path: Path, root: Path) -> Iterator[Path]:
    if path.suffix not in (".yml", ".yaml"):
        return
    try:
        document = read_yaml(path, "file")
    except BadInput:
        return  # A manifest or a template: its bytes count, and it names nothing for Ansible.
    bases = {base / folder for base in (root, path.parent) for folder in _SEARCHED}
    for text, is_loaded in _texts(document):
        text = _REDIRECTION.sub("", _PLAYBOOK_DIR.sub("", text))
        for word in {text.strip(), *_WORD.findall(_TEMPLATE.sub("*", text))}:
            yield from _matches(word, bases, is_loaded=is_loaded)


def _matches(word: str, bases: set[Path], *, is_loaded: bool) -> Iterator[Path]:
    """A loaded name with a template in it stands for every file that it could be."""
    with suppress(OSError, ValueError, NotImplementedError):
        if is_loaded and "*" in word:
            pattern = "**/*.y*ml" if word == "*" else re.sub(r"\*+", "*", word)
            yield from (path for base in bases for path in base.glob(pattern) if path.is_file())
        elif is_loaded or not word.startswith("/"):
            is_place = is_loaded and word.strip("./") and not word.startswith("/")
            paths = (base / word for base in bases)
            yield from (path for path in paths if path.is_file() or (is_place and path.is_dir()))


def _texts(value: Any, is_loaded: bool = False) -> Iterator[tuple[str, bool]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in _OUTPUTS:
                yield from _texts(item, bool(_LOADS.search(str(key))))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, is_loaded)
    elif isinstance(value, str):
        yield value, is_loaded


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise BadInput(f"Cannot read {path}, which the runbook uses: {error.strerror}.") from None
