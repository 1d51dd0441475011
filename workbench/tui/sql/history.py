"""Earlier queries, stepped through as in a shell."""

from collections.abc import Iterable


class History:
    def __init__(self, queries: Iterable[str] = ()) -> None:
        self._queries = list(queries)  # oldest first
        self._at = len(self._queries) - 1

    def add(self, sql: str) -> None:
        self._queries = [query for query in self._queries if query != sql] + [sql]
        self._at = len(self._queries) - 1

    def step(self, shown: str, by: int) -> str:
        """The query before or after `shown`. An edited one is kept, as the newest."""
        if not shown.strip():
            self._at = len(self._queries)
        elif shown.strip() not in self._queries[self._at : self._at + 1]:
            self.add(shown.strip())
        if not 0 <= self._at + by < len(self._queries):
            return shown
        self._at += by
        return self._queries[self._at]
