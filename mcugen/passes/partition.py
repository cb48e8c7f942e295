"""Groups things that must all change in the same way."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Partition(Generic[T]):
    """Disjoint sets. Whatever has not been joined is a set of its own."""

    def __init__(self, links: Iterable[tuple[T, T]] = ()) -> None:
        self._parent: dict[T, T] = {}
        for one, other in links:
            self.join(one, other)

    def leader(self, item: T) -> T:
        while (parent := self._parent.get(item, item)) != item:
            self._parent[item] = self._parent.get(parent, parent)
            item = self._parent[item]
        return item

    def join(self, one: T, other: T) -> None:
        self._parent[self.leader(one)] = self.leader(other)

    def sets(self, items: Iterable[T]) -> list[list[T]]:
        """The sets and their members keep the order given."""
        members = defaultdict(list)
        for item in items:
            members[self.leader(item)].append(item)
        return list(members.values())
