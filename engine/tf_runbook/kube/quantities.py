"""Kubernetes quantities, such as `4`, `500m` and `16Gi`."""

import re
from decimal import Decimal

from tf_runbook.kube.fields import Field

_FACTORS = {
    **{unit: Decimal(1000) ** power for power, unit in enumerate("kMGTPE", 1)},
    **{f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", 1)},
    **{unit: Decimal(1000) ** -power for power, unit in enumerate("mun", 1)},
    "": Decimal(1),
}
_NUMBER = r"[-+]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})"
_QUANTITY = re.compile(rf"({_NUMBER})(?:([eE][-+]?[0-9]{{1,3}})|([A-Za-z]{{0,2}}))")


def parse_quantity(value: object) -> Decimal | None:
    """The amount, or None where Kubernetes would refuse the spelling."""
    if type(value) is int:
        return Decimal(value)
    match = _QUANTITY.fullmatch(str(value)) if isinstance(value, str | float) else None
    if match is None:
        return None
    number, exponent, unit = match.groups()
    if exponent:
        return Decimal(number + exponent)
    return Decimal(number) * _FACTORS[unit] if unit in _FACTORS else None


def quantity_of(field: Field) -> Decimal | None:
    """The amount in a field that the API types as a quantity, so a bare number will do."""
    value = field.value
    amount = parse_quantity(value.strip() if isinstance(value, str) else value)
    if amount is None:
        field.expected("a quantity, such as 4 or 16Gi")
    return amount


def is_whole(amount: Decimal) -> bool:
    return amount == amount.to_integral_value()


def respell(text: str) -> str | None:
    """The quantity that was probably meant by `4GB`, `4 GiB` or `50%`."""
    match = re.fullmatch(rf"\s*({_NUMBER})\s*(?:([kmgt])i?b?|%|tflops)?\s*", text, re.IGNORECASE)
    if match is None:
        return None
    return match[1] + (f"{match[2].upper()}i" if match[2] else "")
