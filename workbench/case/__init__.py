"""The store: what was loaded (DuckDB) and what the analyst made of it (a journal)."""

from workbench.case.case import Case
from workbench.case.query import Query, Result
from workbench.case.snapshot import Snapshot

__all__ = ["Case", "Query", "Result", "Snapshot"]
