"""An export's claims, worked out from nothing but its own files. Export and verify share this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from workbench.case import Result
from workbench.case.csv_tables import Columns, Tables, table_text
from workbench.errors import ExportError, WorkbenchError
from workbench.evidence.finding import Finding
from workbench.readers.files import read_bytes, read_text

# Each part of the map, what it can be trusted for, and its claims.
PARTS = {
    "Summary": ("What the runs logged, and what became of it.", ("summary", "in_short", "noise")),
    "Caveats": ("What limits the rest.", ("caveats",)),
    "Suspected": ("Raised by rules that read code and scores. None of it is proof.", ("leads",)),
    "Measured": (
        "From running the code again.",
        ("remeasured", "attributions", "cells", "sweeps", "lab_notes"),
    ),
    "Judged": ("The analyst's verdicts.", ("verdicts",)),
    "Timeline": ("The nodes that were kept, flagged or judged, in order.", ("timeline",)),
}
FINDING_PREFIX = "finding-"


@dataclass(frozen=True)
class Claim:
    finding: Finding
    result: Result
    statements: Sequence[str]

    @property
    def name(self) -> str:
        return self.finding.name

    @property
    def query_file(self) -> str:
        return f"queries/{self.name}.sql"

    @property
    def rows_file(self) -> str:
        return f"rows/{self.name}.csv"

    def rows_text(self) -> str:
        return table_text(self.result.columns, self.result.rows)


def open_tables(folder: Path, tables: Mapping[str, Columns]) -> Tables:
    files = {name: (folder / "data" / f"{name}.csv", columns) for name, columns in tables.items()}
    for file, _ in files.values():
        read_bytes(file, folder, first=1)  # refuses a link that leads outside
    return Tables(files)


def work_out(folder: Path, tables: Tables, name: str) -> Claim:
    try:
        finding = Finding.parse(name, read_text(folder / "queries" / f"{name}.sql", folder))
        result = tables.sql(finding.text, finding.parameters)
        return Claim(finding, result, finding.statements(result, finding.parameters))
    except WorkbenchError as error:
        raise ExportError(f"The claim {name} cannot be worked out: {error.message}") from error


def in_parts(claims: Sequence[Claim]) -> list[tuple[str, str, list[Claim]]]:
    """Each part's title, its preface and its claims."""
    parts = [
        (title, preface, [claim for claim in claims if claim.name in names])
        for title, (preface, names) in PARTS.items()
    ]
    own = [claim for claim in claims if claim.name.startswith(FINDING_PREFIX)]
    return [*parts, *([("Findings", "The analyst's own queries.", own)] if own else [])]
