"""The usual causes of a YAML error, which libyaml's message does not name."""

import re
from collections.abc import Iterable

_HINTS = {
    rb"(?m)^ *\t": "Indent with spaces, not tabs.",
    rb"\xc2\xa0": "There is a no-break space here; use a plain one.",
    rb"(?m)^```": "Remove the Markdown fence.",
    rb"(?m)^ *//": "A // comment is neither YAML nor JSON.",
    rb"(?m)^(?:<{7}|={7}|>{7})": "A merge conflict is unresolved.",
}


def yaml_hint(lines: Iterable[bytes]) -> str:
    """From the failing line and the one above: a sentence to append, with its leading space."""
    near = b"\n".join(line[:1000] for line in lines)
    return next((f" {text}" for sign, text in _HINTS.items() if re.search(sign, near)), "")
