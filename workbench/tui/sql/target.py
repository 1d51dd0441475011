"""The node that a result row names."""

from collections.abc import Mapping
from contextlib import suppress

from workbench.case import Case
from workbench.errors import CaseError

_NAMING_COLUMNS = ("node_id", "commit_sha", "parent_id")


def named_node(row: Mapping[str, object]) -> str | None:
    names = (row.get(column) for column in _NAMING_COLUMNS)
    return next((str(name) for name in names if name not in (None, "")), None)


def find_target(case: Case, row: Mapping[str, object], current_run: str | None) -> tuple[str, str]:
    """Look in the row's run. If it names none, look in the current run and then in all."""
    name = named_node(row) or ""
    if run := row.get("run_id"):
        return case.find(name, str(run))
    if current_run:
        with suppress(CaseError):
            return case.find(name, current_run)
    return case.find(name)
