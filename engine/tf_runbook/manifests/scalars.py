"""What kubectl makes of a YAML scalar. No Python loader agrees with it.

kubectl reads YAML 1.1 through Go's number parsers and converts the result to JSON. So `y` and
`on` are booleans, `1e3` and `0o17` are numbers, and `12:30`, `2026-01-01` and `=` are strings.
"""

import binascii
import math
import re
import struct
from functools import lru_cache

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE"), True),
    **dict.fromkeys(("on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE"), False),
    **dict.fromkeys(("off", "Off", "OFF"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{
        sign + word: float(f"{sign}inf")
        for sign in ("", "+", "-")
        for word in (".inf", ".Inf", ".INF")
    },
}
WORDS = frozenset(_WORDS)
NUMBER_STARTS = frozenset("+-.0123456789")

_INTEGER = re.compile(r"([-+]?)(?:0[xX]([0-9a-fA-F]+)|0[bB]([01]+)|0[oO]?([0-7]+)|(0|[1-9][0-9]*))")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_BASES = {2: 16, 3: 2, 4: 8, 5: 10}
_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES = {"bool": (bool,), "int": (int,), "float": (int, float), "null": (type(None),)}


def plain(text: str) -> Scalar:
    """The value of an unquoted scalar."""
    if text.isdigit() and text.isascii() and text[0] != "0" and len(text) < 19:
        return int(text)
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in NUMBER_STARTS:
        return text
    return _number(text)


@lru_cache(maxsize=1024)
def _number(text: str) -> Scalar:
    """Or the text, if it only starts like one."""
    # After a leading dot, Go takes an underscore only between digits.
    if text[0] == "." and re.search(r"(?<![0-9])_|_(?![0-9])", text):
        return text
    digits = text.replace("_", "")
    if (whole := _integer(digits)) is not None:
        return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text


def _integer(digits: str) -> int | None:
    # go-yaml also takes a binary number whose sign follows the prefix.
    if digits[:3] in ("0b+", "0b-"):
        digits = f"{digits[2]}0b{digits[3:]}"
    match = _INTEGER.fullmatch(digits)
    if match is None or match.lastindex is None:
        return None
    magnitude = match[match.lastindex].lstrip("0") or "0"
    if len(magnitude) > 64:
        return None
    value = int(match[1] + magnitude, _BASES[match.lastindex])
    return value if -(2**63) <= value < (2**63 if match[1] else 2**64) else None


def tagged(tag: str, text: str) -> Scalar:
    """The value of a scalar such as `!!int 3`. Raises ValueError if it does not fit its tag."""
    name = tag.removeprefix(_TAG)
    if name == "binary":
        encoded = re.sub("[\r\n]", "", text)
        return binascii.a2b_base64(encoded, strict_mode=True).decode(errors="replace")
    if name not in _TAGGED_TYPES:
        return text
    value = plain(text)
    if type(value) not in _TAGGED_TYPES[name]:
        raise ValueError(tag)
    return value


def as_json_number(number: float) -> int | float:
    """Go writes 2.0 as 2, so the API server gets an integer."""
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def key_text(key: bool | int | float) -> str:
    """A key that is not a string, as kubectl spells it in JSON."""
    if not isinstance(key, float):
        return str(key).lower()
    single = _single_precision(key)
    if not math.isfinite(single):
        return str(single).replace("inf", ".inf").replace("nan", ".nan")
    spellings = (f"{single:.{digits}e}" for digits in range(9))
    shortest = next(text for text in spellings if _single_precision(float(text)) == single)
    in_full = -4 <= int(shortest.partition("e")[2]) < 6
    return repr(float(shortest)).removesuffix(".0") if in_full else shortest


def _single_precision(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)
