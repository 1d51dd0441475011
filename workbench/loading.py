"""The first step: read archives, flag their runs, and store them in a case."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, runtime_checkable

from workbench import flags, readers
from workbench.case import Case
from workbench.case.case import Draft
from workbench.case.loads import lab_state, recall_load, remember_load
from workbench.errors import CaseError
from workbench.memory import collector_paused
from workbench.model import Problem, Run, content_id
from workbench.readers.base import Progress, ReadOptions, silent
from workbench.stamps import stamp
from workbench.text import one_line


@dataclass(frozen=True)
class Loaded:
    run_ids: tuple[str, ...]
    unread: tuple[Problem, ...]  # what looked like part of a run, but could not be read


@runtime_checkable
class Onlooker(Protocol):
    """A `Progress` that also wants each run as soon as it is read, before it has flags."""

    def meet(self, run: Run) -> None: ...


def load(
    case: Case,
    paths: Sequence[Path],
    options: ReadOptions | None = None,
    progress: Progress = silent,
) -> Loaded:
    """Load all the runs under `paths`, or none. To stop it, raise from `progress`.

    If nothing has changed since the same load was made, the case is left as it is.
    """
    _refuse_case_in_archive(case, paths)
    options = options or ReadOptions()
    request = content_id(*(str(path.resolve()) for path in paths))
    state = stamp(paths, options, lab_state(case))
    if state and (run_ids := recall_load(case, request, state)):
        return Loaded(run_ids, ())
    with collector_paused(), case.loading() as draft:
        began = time.time()
        loaded, problems = _load_into(draft, case, paths, options, progress)
        during = began, time.time()
    if state and not loaded.unread and not any(map(_may_pass, problems)):
        remember_load(case, request, state, loaded.run_ids, during)
    return loaded


def _load_into(
    draft: Draft, case: Case, paths: Sequence[Path], options: ReadOptions, progress: Progress
) -> tuple[Loaded, list[Problem]]:
    from workbench.readers.packed import is_packed, unpack

    run_ids: dict[str, None] = {}
    problems: list[Problem] = []
    log = options.log
    named_log = {"log_file": str(Path(log).resolve())} if log and Path(log).is_file() else {}
    unpacked = {p: unpack(p, case.folder / "unpacked") for p in paths if is_packed(p)}
    unread = [problem for each in unpacked.values() for problem in each.problems]
    roots = [unpacked[path].folder if path in unpacked else path for path in paths]
    for found in readers.read_archive(roots, options, progress, unread.append):
        run = draft.reconcile(replace(found, origin={**found.origin, **named_log}))
        problems += _flag_and_store(draft, case, run, progress)
        run_ids[run.run_id] = None
    draft.store_unread([path.resolve() for path in (*paths, *roots)], unread)
    return Loaded(tuple(run_ids), tuple(unread)), problems


def _flag_and_store(draft: Draft, case: Case, run: Run, progress: Progress) -> Sequence[Problem]:
    from workbench.flags import noise

    if isinstance(progress, Onlooker):
        progress.meet(run)
    step = f"Flagging {one_line(run.name)}"
    progress(step)
    assessment = flags.assess(run, lambda done: progress(f"{step}: {done / len(run.nodes):.0%}"))
    progress(f"Storing {one_line(run.name)}")
    run = replace(run, problems=run.problems + assessment.problems)
    draft.store(run, assessment.flags, assessment.leads)
    evidence = noise.gather(run, case, assessment.context)
    draft.store_audit(run.run_id, evidence.observations, noise.audit(evidence))
    return run.problems


def _may_pass(problem: Problem) -> bool:
    """Whether the machine may be at fault, so that another try could go better."""
    return problem.source.startswith("rule ") or "cannot be read" in problem.message


def _refuse_case_in_archive(case: Case, paths: Sequence[Path]) -> None:
    for path in paths:
        if case.folder.resolve().is_relative_to(path.resolve()):
            raise CaseError(
                f"The case {case.folder} would lie inside the archive {path}.",
                "An archive is never written to: choose another folder with --case.",
            )
