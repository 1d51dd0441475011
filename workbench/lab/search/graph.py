"""The dependencies between components that are known beforehand."""

from collections.abc import Iterable, Sequence

from workbench.lab.search.ledger import Subset

NOTHING: Subset = frozenset()


class Graph:
    def __init__(self, count: int, needs: Sequence[Subset]) -> None:
        self.everything = frozenset(range(count))
        self._needs = needs
        self._users: list[set[int]] = [set() for _ in range(count)]
        for user in range(count):
            for needed in needs[user]:
                self._users[needed].add(user)

    def with_needs(self, components: Iterable[int]) -> Subset:
        own = frozenset(components)
        return own.union(*(self._needs[component] for component in own))

    def with_users(self, components: Iterable[int]) -> Subset:
        own = frozenset(components)
        return own.union(*(self._users[component] for component in own))

    def roots(self, components: Subset) -> Subset:
        """Those that are not there merely because they use another of them."""
        return frozenset(c for c in components if self._needs[c] & components <= self._users[c])

    def tips(self, components: Subset) -> Subset:
        """Those that are not there merely because another of them needs them."""
        return frozenset(c for c in components if self._users[c] & components <= self._needs[c])
