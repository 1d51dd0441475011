"""A repository's runs, each from one score log and the commits that it names."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from workbench._util.text import counted, one_line
from workbench.errors import ArchiveError
from workbench.model import Problem, Run
from workbench.readers.base import Cache, Progress, ReadOptions
from workbench.readers.base_files import with_base_files
from workbench.readers.brief import documents_beside
from workbench.readers.files import names_in, read_text
from workbench.readers.git.history import (
    ChangedFile,
    Commit,
    CommitGraph,
    DiffReader,
    Diffs,
    PairDiff,
    start_log,
)
from workbench.readers.git.joining import join
from workbench.readers.git.lineage import (
    Lineage,
    find_crashes,
    find_folded_undos,
    statuses_from_history,
    statuses_from_scores,
    to_nodes,
)
from workbench.readers.git.logs import SUFFIXES, FoundLog, Parsed, is_table
from workbench.readers.git.loops import asked_loops, read_loop
from workbench.readers.git.repository import Repository, open_repository
from workbench.readers.git.runs import JoinedLog, RunFinder
from workbench.readers.git.steps import CommitRange, unlogged_tail
from workbench.readers.objective import asked_column, log_objective
from workbench.readers.scorelog.parse import parse_logs
from workbench.readers.scores import Objective


class GitReader:
    format = "git"

    def recognises(self, folder: Path, names: frozenset[str]) -> bool:
        if len(names) == 1 and names != {".git"}:  # a log that was named, in a work tree's root
            return (folder / ".git").exists() and min(names).endswith((*SUFFIXES, ".md"))
        return ".git" in names or ({"HEAD", "objects", "refs"} <= names and folder.name != ".git")

    def read(self, folder: Path, options: ReadOptions, progress: Progress) -> Iterator[Run]:
        if options.file and not options.log:
            options = replace(options, log=str(folder / options.file))
        with open_repository(folder) as repository:
            loops = asked_loops(repository, options)
            failures = []
            for branch, tip in loops.items():
                progress(f"Reading the loop {one_line(branch)}")
                try:
                    yield read_loop(repository, branch, tip, options)
                except ArchiveError as error:  # costs that loop, and no other run
                    failures.append(error)
            runs: list[Run] = []  # read first, so that the history is freed before the flags
            try:
                if not (loops and options.ref):
                    runs += _logged_runs(repository, options, progress)
            except ArchiveError as error:
                if not loops:
                    failures.append(error)
            yield from runs
            if failures:
                raise failures[0]


def read_start(folder: Path, options: ReadOptions, rows: int, of_at_least: int) -> Run | None:
    """The first rows of a long run, in a time that does not grow with the run.

    They get the ids that they have in the whole. It is None unless the run is plain to see: the
    work tree has one log in its root, and the first rows name their commits.
    """
    tables = [name for name in names_in(folder) if is_table(name)]
    if len(tables) != 1 or options.ref or options.log or not (folder / ".git").exists():
        return None
    with suppress(ArchiveError):  # the whole read will tell of it
        lines = read_text(folder / tables[0], folder).split("\n", of_at_least)
        if len(lines) <= of_at_least:
            return None
        logs = parse_logs("\n".join([*lines[: rows + 1], ""]), tables[0], options.decimal)
        with open_repository(folder) as repository:
            named = [row.commit for log in logs[:1] for row in log.rows if row.commit]
            found = zip(named, repository.look_up(named, "commit"), strict=True)
            if len(shas := {name: commit.sha for name, commit in found if commit}) < 2:
                return None
            history = CommitGraph(start_log(repository, set(shas.values()))())
            joined = join(logs[0].rows, {n: history.commits[sha] for n, sha in shas.items()}, ())
            line = set(history.commits)
            log = JoinedLog(FoundLog(logs[0], tables[0]), joined, "HEAD", line, line)
            objective = log_objective(logs[0], documents_beside(folder, tables[0]), options)
            return with_base_files(
                _read_run(repository, history, log, [log], objective, options.cache)
            )
    return None


def _logged_runs(repository: Repository, options: ReadOptions, progress: Progress) -> Iterator[Run]:
    with options.cache.section(f"tables of {repository.folder}", Parsed) as memo:
        finder = RunFinder(repository, options, memo)
    every_log = finder.runs()
    logs = _with_metric(every_log, options.metric, finder.problems)
    for log in logs:
        progress(f"Reading the commits of {one_line(log.found.log.source)}")
        objective = log_objective(log.found.log, finder.documents(log), options)
        run = _read_run(repository, finder.history, log, every_log, objective, options.cache)
        if len(logs) > 1:
            run = replace(run, name=f"{run.name} {log.found.log.source}")
        if log is logs[0]:
            run = replace(run, problems=(*run.problems, *finder.problems))
        yield run


def _with_metric(
    logs: list[JoinedLog], metric: str | None, problems: list[Problem]
) -> list[JoinedLog]:
    """The logs that have the metric asked for. Earlier runs may have had other columns."""
    usable, errors = [], []
    for log in logs:
        try:
            asked_column(log.found.log, metric)
            usable.append(log)
        except ArchiveError as error:
            errors.append(error)
            problems.append(Problem(log.found.log.source, f"skipped: {error.message}"))
    if not usable:
        raise errors[0]
    return usable


def _read_run(
    repository: Repository,
    history: CommitGraph,
    joined: JoinedLog,
    all_logs: Sequence[JoinedLog],
    objective: Objective,
    cache: Cache,
) -> Run:
    log, commits = joined.found.log, joined.join.found
    problems = [*log.problems, *_doubts(joined)]
    of_others = {sha for other in all_logs if other is not joined for sha in other.shas}
    later = unlogged_tail(history, commits, joined.line, joined.reach, of_others)
    job = f"{repository.folder} {joined.ref} {log.run_id}"
    with cache.section(f"changed files of {job}", list[ChangedFile]) as touched:
        commit_range = CommitRange(repository, history, commits, later, joined.found.path, touched)
    lineage = Lineage(log.rows, joined.join.commits, commit_range)
    with (
        cache.section(f"diffs of {job}", PairDiff) as diffs,
        cache.section(f"bases of {job}", str) as bases,
    ):
        read_diffs = Diffs(repository, commit_range.is_log, problems, diffs).read
        _infer_statuses(lineage, joined, read_diffs, objective)
        lineage.settle(read_diffs, _follows_a_run(history, commits, of_others), bases)
    nodes = to_nodes(lineage.steps, objective.metric, problems)
    return Run(
        run_id=log.run_id,
        former_ids=log.former_ids,
        format=GitReader.format,
        path=str(repository.folder),
        name=f"{repository.folder.name}@{joined.ref}",
        metric=objective.metric,
        direction=objective.direction,
        basis=objective.basis,
        origin={"ref": joined.ref, "log": joined.found.path},
        nodes=nodes,
        problems=tuple(problems),
    )


def _follows_a_run(history: CommitGraph, commits: Sequence[Commit], of_others: set[str]) -> bool:
    """Whether the first commit was made between two runs, and so was not inherited."""
    first = commits[0].sha if commits else None
    return first not in of_others and not of_others.isdisjoint(history.ancestry(first))


def _infer_statuses(
    lineage: Lineage, joined: JoinedLog, read_diffs: DiffReader, objective: Objective
) -> None:
    find_crashes(lineage.steps)
    if joined.join.found:
        find_folded_undos(lineage.steps, joined.line, read_diffs)
        statuses_from_history(lineage.steps, joined.line)
    statuses_from_scores(lineage.steps, objective)


def _doubts(joined: JoinedLog) -> Iterator[Problem]:
    log, found = joined.found.log, joined.join
    if not found.found and any(row.commit for row in log.rows):
        yield Problem(
            log.source, "none of its commits is here: they were squashed, or it is inherited"
        )
    elif not found.found:
        yield Problem(log.source, "no row could be tied to a commit, so the run has no diffs")
    if found.by_tags_alone and any(row.description for row in log.rows):
        yield Problem(log.source, "matched by tag to commits whose subjects read unlike the rows")
    if found.by_description:
        rows = counted(found.by_description, "row")
        yield Problem(log.source, f"matched {rows} to a commit by description, for want of a hash")
    if undecided := sum(row.status is None for row in log.rows):
        evidence = "whether the commit still stands" if found.found else "the best score so far"
        yield Problem(log.source, f"no status in {counted(undecided, 'row')}: went by {evidence}")
