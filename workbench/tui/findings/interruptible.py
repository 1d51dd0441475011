"""A case whose queries can be stopped by someone who did not start them."""

from collections.abc import Mapping
from weakref import WeakSet

from workbench.case import Case, Query


class Interruptible(Case):
    """A finding may run for ever, and its thread would keep the app from quitting."""

    def __init__(self, case: Case) -> None:
        super().__init__(case.folder)
        self._queries: WeakSet[Query] = WeakSet()
        self._is_closed = False

    def query(self, sql: str, parameters: Mapping[str, object] | None = None) -> Query:
        query = super().query(sql, parameters)
        self._queries.add(query)
        if self._is_closed:
            query.cancel()
        return query

    def close(self) -> None:
        """Cancel the queries that are running, and any that are still to come."""
        self._is_closed = True
        for query in list(self._queries):
            query.cancel()
