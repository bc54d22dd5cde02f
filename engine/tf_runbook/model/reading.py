"""How knowledge asks for objects, wherever they come from."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Generic, Protocol, TypeVar

from msgspec import Struct

T = TypeVar("T")


class Resource(Struct, Generic[T], frozen=True, kw_only=True):
    """A Kubernetes resource, and the type that its objects are decoded into.

    Only the fields of `shape` are kept, so a pod's environment never reaches a cache.
    """

    kind: str
    plural: str
    shape: type[T]
    group: str = ""
    versions: tuple[str, ...] = ("v1",)
    if_not_served: str = ""

    @property
    def full_name(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural


class Query(Struct, frozen=True, kw_only=True):
    """Objects with one of the values of each label, and the value of each field.

    A label with no values need only exist.
    """

    namespace: str | None = None
    labels: Mapping[str, Sequence[str]] = {}
    fields: Mapping[str, str] = {}


class Reader(Protocol):
    """Reads fail closed: anything but a clear answer raises `Unreadable`."""

    def get(self, resource: Resource[T], name: str, namespace: str | None = None) -> T | None:
        """The object, or None when the server says that it does not exist."""

    def find(self, resource: Resource[T], *queries: Query) -> list[T]:
        """The matches of each query in turn; with no query, every object."""

    def now(self) -> datetime:
        """The time by the clock that stamped the objects."""
