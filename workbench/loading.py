"""The first step: read archives, flag their runs, and store them in a case."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.case import Case
from workbench.errors import CaseError
from workbench.flags import assess, noise
from workbench.model import Problem
from workbench.readers import Progress, ReadOptions, read_archive
from workbench.readers.base import silent
from workbench.readers.packed import is_packed, unpack
from workbench.text import one_line


@dataclass(frozen=True)
class Loaded:
    run_ids: tuple[str, ...]
    unread: tuple[Problem, ...]  # what looked like part of a run, but could not be read


def load(
    case: Case,
    paths: Sequence[Path],
    options: ReadOptions | None = None,
    progress: Progress = silent,
) -> Loaded:
    """Load all the runs under `paths`, or none. To stop it, raise from `progress`."""
    _refuse_case_in_archive(case, paths)
    run_ids: dict[str, None] = {}
    unread: list[Problem] = []
    log = options.log if options else None
    named_log = {"log_file": str(Path(log).resolve())} if log and Path(log).is_file() else {}
    with case.loading() as draft:
        unpacked = {p: unpack(p, case.folder / "unpacked") for p in paths if is_packed(p)}
        unread += (problem for each in unpacked.values() for problem in each.problems)
        roots = [unpacked[path].folder if path in unpacked else path for path in paths]
        for found in read_archive(roots, options, progress, unread.append):
            run = draft.reconcile(replace(found, origin={**found.origin, **named_log}))
            progress(f"Flagging {one_line(run.name)}")
            assessment = assess(run)
            progress(f"Storing {one_line(run.name)}")
            run = replace(run, problems=run.problems + assessment.problems)
            draft.store(run, assessment.flags, assessment.leads)
            evidence = noise.gather(run, case)
            draft.store_audit(run.run_id, evidence.observations, noise.audit(evidence))
            run_ids[run.run_id] = None
        draft.store_unread([path.resolve() for path in (*paths, *roots)], unread)
    return Loaded(tuple(run_ids), tuple(unread))


def _refuse_case_in_archive(case: Case, paths: Sequence[Path]) -> None:
    for path in paths:
        if case.folder.resolve().is_relative_to(path.resolve()):
            raise CaseError(
                f"The case {case.folder} would lie inside the archive {path}.",
                "An archive is never written to: choose another folder with --case.",
            )
