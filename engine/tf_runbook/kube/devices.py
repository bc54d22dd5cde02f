"""What the API server demands of a device resource, such as a TPU or a GPU."""

from collections.abc import Iterator
from decimal import Decimal

from tf_runbook.kube.fields import Field
from tf_runbook.kube.quantities import is_whole, quantity_of
from tf_runbook.kube.templates import Container


def device_count(container: Container, resource: str) -> int | None:
    """How many the container asks for; None if that is not a whole number."""
    field = container.amount(resource)
    if type(field.value) is int and field.value >= 0:
        return field.value
    amount = quantity_of(field) if field else Decimal(0)
    return int(amount) if amount is not None and amount >= 0 and is_whole(amount) else None


def refusals(container: Container, resource: str) -> Iterator[tuple[Field, str, str]]:
    """The field at fault, why the pod is refused, and the fix."""
    request, limit = container.requests[resource], container.limits[resource]
    if type(limit.value) is int and limit.value >= 0 and request.value in (None, limit.value):
        return
    requested, limited = quantity_of(request), quantity_of(limit)
    field, amount = (limit, limited) if limit else (request, requested)
    if amount is not None and (amount < 0 or not is_whole(amount)):
        fault = "which is negative" if amount < 0 else "not a whole number"
        yield field, f"{resource} is {field.value}, {fault}.", "Ask for whole devices."
    elif requested is not None and not limit:
        fix = f"Add `{resource}: {request.value}` to resources.limits."
        yield request, f"{resource} is requested with no limit.", fix
    elif requested is not None and limited is not None and requested != limited:
        message = f"The request for {resource} is {request.value}, but its limit is {limit.value}."
        yield request, message, "Make them equal, or leave the request out."
