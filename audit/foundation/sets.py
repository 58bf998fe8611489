"""Joining things that are linked, directly or through others, into sets."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Sets(Generic[T]):
    def __init__(self, linked: Iterable[Iterable[T]] = ()) -> None:
        self._parents: dict[T, T] = {}
        for members in linked:
            self.join(*members)

    def root(self, member: T) -> T:
        """One member that stands for the whole set."""
        parents = self._parents
        while (parent := parents.setdefault(member, member)) != member:
            parents[member] = member = parents[parent]
        return member

    def join(self, *members: T) -> None:
        for member in members:
            self._parents[self.root(member)] = self.root(members[0])

    def all(self) -> list[list[T]]:
        by_root = defaultdict(list)
        for member in list(self._parents):
            by_root[self.root(member)].append(member)
        return list(by_root.values())
