"""The noise audit's part of the case: what each score rests on, and the answer for each run."""

from dataclasses import astuple, dataclass, fields
from typing import Literal

import msgspec

from workbench.case.journal import Journal
from workbench.case.snapshot import Snapshot

Basis = Literal["rescore", "episodes", "shares", "repeats", "scatter", "records", "deterministic"]


class Observation(msgspec.Struct, frozen=True, gc=False):
    """A logged score, and what the archive says of its noise."""

    node_id: str
    score: float
    era: str  # the last change of scorer or baseline; scores compare only within one era
    twin: str  # the first node that had this code and these settings
    samples: int | None = None  # 1 beside an error: a deviation that was logged with no count
    error: float | None = None  # the score's standard error
    rescore: float | None = None  # a score that the loop did not select on
    rescore_error: float | None = None
    rescore_samples: int | None = None


@dataclass(frozen=True)
class NoiseAudit:
    """Whether a run's gain is more than chance. Gains are positive where the score got better."""

    verdict: Literal["gain", "noise", "unknown"]
    reason: str
    basis: Basis | None = None
    first_id: str | None = None
    best_id: str | None = None
    tries: int | None = None  # how many versions of the code the best was picked from
    claimed: float | None = None  # the best logged score against the first
    gain: float | None = None  # the same, over all the measurements of each that the basis uses
    noise: float | None = None  # the standard deviation of one score; from scatter, the most it is
    bar: float | None = None  # the gain that chance passes in 1 run of 40
    samples_needed: int | None = None


_AUDIT_COLUMNS = ", ".join(field.name for field in fields(NoiseAudit))


def read_noise_audit(snapshot: Snapshot, run_id: str) -> NoiseAudit:
    """As it was made at the load."""
    [row] = snapshot.rows(f"SELECT {_AUDIT_COLUMNS} FROM stored.progress WHERE run_id = ?", run_id)
    return NoiseAudit(*row)


def read_observations(snapshot: Snapshot, run_id: str) -> list[Observation]:
    sql = "SELECT * EXCLUDE (run_id) FROM stored.observations WHERE run_id = ? ORDER BY rowid"
    return [Observation(*row) for row in snapshot.rows(sql, run_id)]


def revise_noise_audit(
    snapshot: Snapshot, journal: Journal, run_id: str, audit: NoiseAudit
) -> None:
    """Put `audit` in the `progress` view, until the run is loaded again."""
    [(loaded,)] = snapshot.rows("SELECT loaded FROM stored.runs WHERE run_id = ?", run_id)
    row = (run_id, loaded, *astuple(audit))
    marks = ", ".join("?" * len(row))
    with journal.writing() as connection:
        connection.execute(
            f"REPLACE INTO progress (run_id, loaded, {_AUDIT_COLUMNS}) VALUES ({marks})", row
        )
