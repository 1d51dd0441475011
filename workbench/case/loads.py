"""What each earlier load stored, so that one which would store the same can be left out."""

import json
from collections.abc import Sequence
from contextlib import suppress

from workbench.case.case import Case
from workbench.errors import CaseError


def lab_state(case: Case) -> list[object]:
    """Changes with the trials and settings that a load's noise audit goes by."""
    trials = "SELECT run_id, trial_id, status, score, time FROM trials WHERE variant = 'full'"
    return [*case.journal.rows(trials), *case.journal.rows("SELECT * FROM setups ORDER BY run_id")]


def recall_load(case: Case, request: str, stamp: str) -> tuple[str, ...] | None:
    """The runs of the load that had this stamp, if no other has replaced one of them since."""
    sql = "SELECT run_ids, began, ended FROM loads WHERE request = ? AND stamp = ?"
    for listed, began, ended in case.journal.rows(sql, request, stamp) if case.exists() else ():
        times = dict(case.snapshot().rows("SELECT run_id, loaded FROM stored.runs"))
        run_ids = tuple(json.loads(listed))
        if all(began <= times.get(run_id, -1) <= ended for run_id in run_ids):
            return run_ids
    return None


def remember_load(
    case: Case, request: str, stamp: str, run_ids: Sequence[str], during: tuple[float, float]
) -> None:
    row = (request, stamp, json.dumps(run_ids), *during)
    with suppress(CaseError), case.journal.writing() as journal:  # the load itself has landed
        journal.execute("REPLACE INTO loads VALUES (?, ?, ?, ?, ?)", row)
