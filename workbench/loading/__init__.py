"""The first step: read archives, flag their runs, and store them in a case."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from workbench import readers
from workbench._util.imports import collector_paused
from workbench._util.text import one_line
from workbench._util.workers import Workers
from workbench.case import Case
from workbench.case.cache import open_cache
from workbench.case.draft import Draft
from workbench.errors import CaseError
from workbench.flags.assessment import examined, weigh
from workbench.flags.context import NodeFacts
from workbench.flags.facts import may_pass
from workbench.loading.fingerprint import (
    has_plug_ins,
    lab_state,
    product_version,
    recall_load,
    remember_load,
    run_digest,
    stamp,
)
from workbench.loading.previews import Previewer, show_growing, show_start
from workbench.model import Direction, Problem, Run, content_id
from workbench.model.compressed import digest_of
from workbench.readers.base import Progress, ReadOptions, counting, silent
from workbench.readers.files import is_inside
from workbench.readers.scores import (
    Objective,
    logged_name,
    objective_asked,
    rescored,
    score_of,
)

_CHOSEN = "You chose the metric and its direction."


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
    """Load all the runs under `paths`, or none. What an earlier load did is not done again.

    Args:
        case: Where they go. It is made if need be.
        paths: Folders, repositories, logs or zips.
        options: What the analyst knows better than the archive does.
        progress: Called with the name of each step. To stop the load, raise from it. If it is a
            `Previewer`, it is also shown each run of a new case before the load has ended.
    """
    _refuse_case_in_archive(case, paths)
    options = options or ReadOptions()
    if isinstance(progress, Previewer) and not case.exists():
        show_start(paths[0], options, progress)
    request = content_id(*(str(path.resolve()) for path in paths))
    state = stamp(paths, options, lab_state(case), case.journal.objectives())
    if state and (run_ids := recall_load(case, request, state)):
        return Loaded(run_ids, ())
    with (
        collector_paused(),
        case.loading() as draft,
        open_cache(case.folder, product_version()) as cache,
        closing(Workers()) as workers,
    ):
        began, options = time.time(), replace(options, cache=cache, workers=workers)
        loaded, problems = _load_into(draft, case, paths, options, progress)
        during = began, time.time()
    if state and not loaded.unread and not any(map(may_pass, problems)):
        remember_load(case, request, state, loaded.run_ids, during)
    return loaded


def set_metric(
    case: Case,
    metric: str | None = None,
    lower_is_better: bool | None = None,
    target: float | None = None,
    run: str | None = None,
) -> Run:
    """Say what a stored run optimised, and rank and flag it again. Later loads keep the choice.

    Args:
        metric: The logged number that is the score; by default the run's present one.
        lower_is_better: Its direction. It can be left out while the metric stays.
        target: The value that it should come close to, in place of a direction.
        run: The run's id or name; by default the case's first run.
    """
    run_id = case.runs(run)[0].run_id
    options = ReadOptions(metric=metric, lower_is_better=lower_is_better, target=target)
    with collector_paused(), case.loading() as draft, closing(Workers()) as workers:
        stored = draft.whole_run(run_id)
        chosen = objective_asked(stored, options, _CHOSEN)
        if not (chosen.metric and chosen.direction):
            raise CaseError(
                f"That leaves the {'direction' if chosen.metric else 'metric'} open.",
                "Name the metric, with --lower-is-better, --higher-is-better or --target VALUE.",
            )
        read = tuple(each for each in stored.problems if not each.source.startswith("rule "))
        ranked = rescored(replace(stored, problems=read), chosen)
        _flag_and_store(draft, case, ranked, ReadOptions(workers=workers), silent)
        case.journal.save_objective(run_id, chosen.metric, chosen.direction)
    return case.runs(run_id)[0]


def _as_chosen(run: Run, options: ReadOptions, earlier: tuple[str, Direction] | None) -> Run:
    """Flags outrank the analyst's earlier choice, and that outranks what the run says."""
    if earlier and (not options.metric or logged_name(earlier[0]) == run.metric):
        is_logged = any(score_of(earlier[0], node.metrics) is not None for node in run.nodes)
        if is_logged or earlier[0] == run.metric:
            run = rescored(run, Objective(*earlier, _CHOSEN))
        else:
            lost = Problem(run.path, f"no node has {earlier[0]} any more, which you had chosen")
            run = replace(run, problems=(*run.problems, lost))
    is_turned = run.basis == _CHOSEN and options.lower_is_better is not None
    if run.metric and (is_turned or options.target is not None):
        flag = "the direction" if options.target is None else "the target"
        run = rescored(
            run, objective_asked(run, replace(options, metric=None), f"A flag gave {flag}.")
        )
    return run


def _load_into(
    draft: Draft, case: Case, paths: Sequence[Path], options: ReadOptions, progress: Progress
) -> tuple[Loaded, list[Problem]]:
    from workbench.readers.packed import is_packed, unpack

    listed: dict[str, _Listed] = {}
    problems: list[Problem] = []
    log = options.log
    named_log = {"log_file": str(Path(log).resolve())} if log and Path(log).is_file() else {}
    unpacked = {p: unpack(p, case.folder / "unpacked") for p in paths if is_packed(p)}
    unread = [problem for each in unpacked.values() for problem in each.problems]
    roots = [unpacked[path].folder if path in unpacked else path for path in paths]
    resolved = [root.resolve() for root in roots]
    chosen = case.journal.objectives()
    # A plug-in's rule may read anything, so with one installed no run counts as unchanged.
    settings = (
        None
        if has_plug_ins()
        else digest_of((repr(options), chosen, lab_state(case), product_version()))
    )
    unchanged = []
    for found in readers.read_archive(roots, options, progress, unread.append):
        run = replace(found, origin={**found.origin, **named_log})
        made_from = settings and run_digest(run, settings)
        if made_from and (run_id := draft.stored_from(made_from)):
            unchanged.append(run_id)
            problems += run.problems
        else:
            run = draft.reconcile(run)
            run = _as_chosen(run, options, chosen.get(run_id := run.run_id))
            problems += _flag_and_store(draft, case, run, options, progress, made_from)
        listed[run_id] = _Listed.of(found, resolved)
    draft.confirm(unchanged)
    run_ids = _latest_first(listed)
    draft.store_order(run_ids)
    draft.store_unread([path.resolve() for path in (*paths, *roots)], unread)
    return Loaded(run_ids, tuple(unread)), problems


class _Listed(NamedTuple):
    """What decides a run's place in the list."""

    root: int  # which of the given paths holds it
    is_transcript: bool  # with no numbers at all, it is evidence about the other runs
    may_be_data: bool  # a loose table that is not named like a log
    path: str
    time: datetime
    place: tuple[object, ...]  # among loose logs without dates, the greatest is the latest

    @classmethod
    def of(cls, run: Run, roots: Sequence[Path]) -> "_Listed":
        from workbench.readers.git.logs import is_named_like_log, is_table
        from workbench.readers.loose import natural_order

        holds = (at for at, root in enumerate(roots) if is_inside(run.path, root))
        has_numbers = any(node.score is not None or node.metrics for node in run.nodes)
        time = max((node.time for node in run.nodes if node.time), default=datetime.min)
        is_loose = run.format == "log"
        may_be_data = is_loose and not is_named_like_log(run.path)
        place = (-run.path.count("/"), is_table(run.path), natural_order(run.path)) * is_loose
        return cls(next(holds, 0), not has_numbers, may_be_data, run.path, time, place)


def _latest_first(listed: Mapping[str, _Listed]) -> tuple[str, ...]:
    """The runs of one repository or file stay together, in the order that its reader gave."""
    oldest_first = sorted(listed.values(), key=lambda each: each.time)
    latest = {each.path: (each.time, each.place) for each in oldest_first}
    by_time = sorted(listed, key=lambda run_id: latest[listed[run_id].path], reverse=True)
    return tuple(sorted(by_time, key=lambda run_id: listed[run_id][:3]))


def _flag_and_store(
    draft: Draft,
    case: Case,
    run: Run,
    options: ReadOptions,
    progress: Progress,
    made_from: str | None = None,
) -> Sequence[Problem]:
    from workbench.flags import noise

    step = f"Flagging {one_line(run.name)}"
    with options.cache.section(f"facts of {run.run_id}", NodeFacts) as memo:
        told = counting(progress, step)
        examine = partial(examined, memo=memo, workers=options.workers, progress=told)
        if isinstance(progress, Previewer) and not case.exists():
            show_growing(run, examine, progress)
        progress(f"Storing {one_line(run.name)}")
        draft.store_nodes(run)
        progress(step)
        context = examine(run)
    found = weigh(context)
    run = replace(run, problems=tuple(dict.fromkeys(run.problems + found.problems)))
    evidence = noise.gather(run, case, context)
    del context  # it is as large as the run
    made_from = None if any(map(may_pass, found.problems)) else made_from
    audit = noise.audit(evidence)
    draft.store(run, found.flags, found.leads, evidence.observations, audit, made_from)
    return run.problems


def _refuse_case_in_archive(case: Case, paths: Sequence[Path]) -> None:
    for path in paths:
        if case.folder.resolve().is_relative_to(path.resolve()):
            raise CaseError(
                f"The case {case.folder} would lie inside the archive {path}.",
                "An archive is never written to: choose another folder with --case.",
            )
