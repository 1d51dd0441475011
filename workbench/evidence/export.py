"""Write an evidence map: whole or not at all, and the same bytes each time."""

import json
import platform
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from workbench.case import Case
from workbench.case.csv_tables import Tables, table_text
from workbench.errors import ExportError
from workbench.evidence import claims, manifest
from workbench.evidence.documents import draw_documents
from workbench.evidence.findings import Findings
from workbench.evidence.manifest import Manifest, Source
from workbench.evidence.redaction import Redactor
from workbench.evidence.sources import sha256, source_files
from workbench.model import Run
from workbench.readers import Progress
from workbench.readers.base import silent

# Transcripts can run to gigabytes, so unless a finding reads them only those in question go.
_MESSAGES_IN_QUESTION = """
    FROM messages WHERE (run_id, node_id) IN (
        SELECT (run_id, node_id) FROM flags UNION SELECT (run_id, node_id) FROM verdicts
        UNION SELECT (run_id, node_id) FROM best
    )
"""


def export(
    case: Case,
    folder: Path,
    findings: Findings | None = None,
    mask: bool = True,
    progress: Progress = silent,
) -> Manifest:
    """`mask` hides what looks like a key or a token."""
    runs = [case.snapshot().outline(run.run_id) for run in case.runs()]
    _refuse_unsafe(folder, runs)
    redact = Redactor({run.path: f"<{Path(run.path).name}>" for run in runs}, secrets=mask)
    queries = {name: redact(text) for name, text in _queries(findings or Findings(case))}
    progress("Hashing the sources")
    sources = [_source(run, case) for run in runs]
    with _replacing(folder) as draft:
        progress("Writing the data")
        reads_messages = any("messages" in text.lower() for text in queries.values())
        tables = {v: _write_view(case, v, draft, redact, reads_messages) for v in case.views()}
        for name, text in queries.items():
            _write(draft / "queries" / f"{name}.sql", text)
        for trial_id, patch in case.sql("SELECT trial_id, patch FROM trials").rows:
            _write(draft / "trials" / f"{trial_id}.patch", redact(patch))
        progress("Working out the claims")
        _write_claims(draft, claims.open_tables(draft, tables), list(queries))
        files = sorted(file for file in draft.rglob("*") if file.is_file())
        outputs = {file.relative_to(draft).as_posix(): sha256(file) for file in files}
        made = Manifest(_tool(), mask, tables, list(queries), sources, outputs)
        _write(draft / manifest.FILE_NAME, made.text())
    return made


def _queries(findings: Findings) -> Iterator[tuple[str, str]]:
    for _, names in claims.PARTS.values():
        for name in names:
            yield name, (Path(__file__).parent / "sections" / f"{name}.sql").read_text("utf-8")
    for name in findings.saved_names():
        yield claims.FINDING_PREFIX + name, findings.get(name).text


def _source(run: Run, case: Case) -> Source:
    files = source_files(run)
    loaded = case.loaded_at(run.run_id)
    if stale := next((n for n, file in files.items() if file.stat().st_mtime > loaded), None):
        raise ExportError(
            f"{files[stale]} has changed since it was loaded, so the case is out of date.",
            "Load the run again, then export.",
        )
    return Source(run.run_id, Path(run.path).name, {n: sha256(file) for n, file in files.items()})


def _write_view(
    case: Case, view: str, draft: Path, redact: Redactor, whole: bool
) -> dict[str, str]:
    columns = {name: kind for name, kind, *_ in case.sql(f"DESCRIBE {view}").rows}
    result = case.sql(_MESSAGES_IN_QUESTION if view == "messages" and not whole else f"FROM {view}")
    is_json = [kind == "JSON" for kind in columns.values()]

    def redacted(value: object) -> object:
        if isinstance(value, dict):
            return {redact(key): redacted(item) for key, item in value.items()}
        if isinstance(value, list):
            return [*map(redacted, value)]
        return redact(value) if isinstance(value, str) else value

    rows = (
        [
            json.dumps(redacted(json.loads(cell))) if as_json and cell else redacted(cell)
            for cell, as_json in zip(row, is_json, strict=True)
        ]
        for row in result.rows
    )
    _write(draft / "data" / f"{view}.csv", table_text(columns, rows))
    return columns


def _write_claims(draft: Path, tables: Tables, names: Sequence[str]) -> None:
    found = [claims.work_out(draft, tables, name) for name in names]
    for claim in found:
        if claim.rows_text() != claims.work_out(draft, tables, claim.name).rows_text():
            raise ExportError(
                f"{claim.name} gives another result each time, so it cannot be checked."
            )
        _write(draft / claim.rows_file, claim.rows_text())
    for name, text in draw_documents(found, tables).items():
        _write(draft / name, text)


def _tool() -> dict[str, str]:
    return {
        "workbench": version("score-workbench"),
        "duckdb": version("duckdb"),
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
    }


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(text.encode(errors="replace"))


def _refuse_unsafe(folder: Path, runs: Sequence[Run]) -> None:
    if run := next((run for run in runs if folder.resolve().is_relative_to(run.path)), None):
        raise ExportError(
            f"{folder} lies inside the archive {run.path}, which is never written to."
        )
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    try:
        listed = {manifest.FILE_NAME, *manifest.read_manifest(folder).outputs}
    except ExportError as error:
        raise ExportError(f"{folder} exists and is not an export.", "Name a new folder.") from error
    files = (f.relative_to(folder).as_posix() for f in folder.rglob("*") if not f.is_dir())
    if foreign := next((f for f in files if f not in listed and not f.endswith(".DS_Store")), None):
        raise ExportError(f"{folder} holds {foreign}, which replacing the export would delete.")


@contextmanager
def _replacing(folder: Path) -> Iterator[Path]:
    folder = folder.resolve()
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        beside = Path(tempfile.mkdtemp(prefix=f".{folder.name}-", dir=folder.parent))
        try:
            (beside / "new").mkdir()
            yield beside / "new"
            if folder.exists():
                folder.rename(beside / "old")
            (beside / "new").rename(folder)
        finally:
            if (beside / "old").exists() and not folder.exists():
                (beside / "old").rename(folder)
            shutil.rmtree(beside, ignore_errors=True)
    except OSError as error:
        raise ExportError(
            f"Cannot write {folder}: {error.strerror}.", "It is as it was."
        ) from error
