"""How a load is shown: in the TUI or as a summary, once or (with `--follow`) as the run grows."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from threading import Event, Thread

import click

from workbench._util.text import counted, number, one_line, plain
from workbench.case import Case, locate
from workbench.case.noise import NoiseAudit, read_noise_audit
from workbench.cli.output import (
    has_terminal,
    progress_line,
    say,
    say_json,
    say_table,
    tell,
    wrapped,
)
from workbench.cli.runs import ask_where_unsettled
from workbench.flags.wording import gist
from workbench.loading import Loaded
from workbench.loading.follow import follow
from workbench.model import STATUSES, Lead, Problem, Run
from workbench.readers import Progress, ReadOptions

Loader = Callable[[Progress], Loaded]

_LEADS_SHOWN = 5
_PROBLEMS_SHOWN = 3
_RUNS_IN_FULL = 3


def open_or_summarise(case: Case, loader: Loader, as_json: bool) -> None:
    if as_json or not has_terminal():
        load_and_summarise(case, loader, as_json)
        return
    from workbench.tui.app import run_app

    run_app(case, _remembering(case, loader))


def load_and_summarise(case: Case, loader: Loader, as_json: bool) -> None:
    with progress_line() as progress:
        loaded = _remembering(case, loader)(progress)
    if has_terminal() and not as_json:
        ask_where_unsettled(case, loaded.run_ids)
    summarise(case, loaded, as_json)


@dataclass(frozen=True)
class _Summary:
    """What is printed of a run. DuckDB does the counting, since the run may be large."""

    run: Run  # with no node but its best
    counts: Counter[tuple[bool, str]]  # by whether a node is logged, and its status
    leads: Sequence[Lead]
    progress: NoiseAudit
    last_time: datetime | None


def summarise(case: Case, loaded: Loaded, as_json: bool) -> None:
    stored = {run.run_id: run for run in case.runs()}
    runs = [stored[run_id] for run_id in loaded.run_ids]
    times = case.snapshot().last_times()
    summaries = [_summary(case, r, times.get(r.run_id)) for r in runs if as_json or r.is_search]
    if as_json:
        say_json([_facts(summary) for summary in summaries])
        for summary in summaries:
            _warn(summary.run.problems)
    else:
        _say_runs(summaries)
        if collected := [run for run in runs if not run.is_search]:
            _say_transcripts(case, collected)
    _warn(loaded.unread)
    tell(f"Case: {case.folder}")


def _say_runs(summaries: Sequence[_Summary]) -> None:
    if len(summaries) > 1:
        say(f"{counted(len(summaries), 'run')}, the latest first.\n")
    for summary in summaries[:_RUNS_IN_FULL]:
        _say_run(summary)
        _warn(summary.run.problems)
    if others := summaries[_RUNS_IN_FULL:]:
        columns = ("other runs", "run_id", "ended", "nodes", "metric", "best", "leads", "problems")
        say_table(columns, [_line(summary) for summary in others])


def _say_transcripts(case: Case, runs: Sequence[Run]) -> None:
    """The runs that are no search have no best node and no gain, so they are told as one."""
    run_ids = {run.run_id for run in runs}
    rows = [row for row in case.transcripts() if row.run_id in run_ids]
    formats = ", ".join(sorted({run.format for run in runs}))
    say(f"{counted(len(rows), 'transcript')} in {counted(len(runs), 'run')} ({formats})", bold=True)
    for run in [run for run in runs if run.metric][:_RUNS_IN_FULL]:
        say(wrapped(f"{run.name}: {run.aim}. {run.basis}", "  metric  "))
    outcomes = Counter(row.outcome for row in rows).most_common()
    say(wrapped(", ".join(f"{count:,} {name}" for name, count in outcomes), "  outcome "))
    flagged = [row for row in rows if row.severity in ("high", "medium")]
    say(f"  flagged {f'{len(flagged):,}' if flagged else 'none'} of medium or high severity")
    for row in flagged[:_LEADS_SHOWN]:
        line = wrapped(", ".join(row.flags), f"      {row.severity:<6} {one_line(row.name, 50)}  ")
        say(line, colour="red" if row.severity == "high" else None)
    say("  `workbench transcripts` lists them.\n")
    sql = "SELECT source, message FROM stored.problems WHERE run_id IN ? ORDER BY rowid"
    _warn([Problem(*row) for row in case.snapshot().rows(sql, sorted(run_ids))])


def _summary(case: Case, run: Run, last_time: datetime | None) -> _Summary:
    snapshot, run_id = case.snapshot(), run.run_id
    run = snapshot.outline(run.run_id, [snapshot.best_id(run) or ""])
    sql = "SELECT kind != 'unlogged', status, count(*) FROM stored.nodes WHERE run_id = ?"
    rows = snapshot.rows(f"{sql} GROUP BY ALL", run_id)
    counts = Counter({(logged, status): count for logged, status, count in rows})
    return _Summary(
        run, counts, snapshot.leads(run_id), read_noise_audit(snapshot, run_id), last_time
    )


def _remembering(case: Case, loader: Loader) -> Loader:
    def load(progress: Progress) -> Loaded:
        loaded = loader(progress)
        locate.remember(case.folder)
        return loaded

    return load


def _facts(summary: _Summary) -> dict[str, object]:
    run, counts = summary.run, summary.counts
    about = ("run_id", "name", "format", "path", "metric", "direction", "basis", "note")
    return {
        **{name: getattr(run, name) for name in about},
        "metric": run.metric or None,
        "nodes": counts.total(),
        **{status: counts[True, status] + counts[False, status] for status in STATUSES},
        "best": run.best and {"node_id": run.best.node_id, "score": run.best.score},
        "leads": summary.leads,
        "problems": run.problems,
        "progress": summary.progress,
    }


def _line(summary: _Summary) -> tuple[object, ...]:
    run, ended = summary.run, summary.last_time and summary.last_time.date()
    leads = sum(lead.severity != "low" for lead in summary.leads)
    best = run.best and run.best.score
    return (
        run.name,
        run.run_id,
        ended,
        summary.counts.total(),
        run.aim,
        best,
        leads,
        len(run.problems),
    )


def _say_run(summary: _Summary) -> None:
    run, leads, progress = summary.run, summary.leads, summary.progress
    say(f"{one_line(run.name)}  ({run.format} run {run.run_id})", bold=True)
    if run.note:
        say(wrapped(run.note, "  note    "), colour="cyan")
    ended = f"; the last on {summary.last_time:%Y-%m-%d}" if summary.last_time else ""
    say(wrapped(_counts(summary.counts) + ended, "  nodes   "))
    aim = wrapped(f"{run.aim}. {run.basis}", "  metric  ")
    say(aim, colour=None if run.is_settled else "yellow")
    if best := run.best:
        subject = one_line(best.message.partition("\n")[0], 60)
        say(wrapped(f"{number(best.score, 10)} at {best.node_id}: {subject}", "  best    "))
    say(wrapped(f"{progress.verdict}. {gist(progress.reason)}.", "  audit   "))
    queue = [lead for lead in leads if lead.severity != "low"]
    low = f", and {len(leads) - len(queue)} of low severity" if len(queue) < len(leads) else ""
    say(f"  leads   {len(queue) or 'none'} to read{low}")
    for lead in queue[:_LEADS_SHOWN]:
        opening = f"  {lead.rank:>3} {lead.severity:<6} {one_line(lead.node_ids[0])}  "
        say(wrapped(lead.summary, opening, 13), colour="red" if lead.severity == "high" else None)
    say()


def _counts(counts: Counter[tuple[bool, str]]) -> str:
    logged = Counter[str]({status: counts[True, status] for status in STATUSES})
    parts = ", ".join(f"{logged[status]:,} {status}" for status in STATUSES if logged[status])
    unlogged = counts.total() - logged.total()
    beside = f", and {counted(unlogged, 'commit')} with no row" if unlogged else ""
    return f"{logged.total():,} logged ({parts}){beside}"


def _warn(problems: Sequence[Problem]) -> None:
    for problem in problems[:_PROBLEMS_SHOWN]:
        tell(f"warning: {one_line(problem.source)}: {one_line(problem.message)}")
    if len(problems) > _PROBLEMS_SHOWN:
        more = len(problems) - _PROBLEMS_SHOWN
        tell(f'warning: and {more:,} more; see workbench sql "FROM problems"')


_NEWS = """
    SELECT run_id, node_id, status, score,
           list(rule ORDER BY rule) FILTER (severity != 'low') AS rules
    FROM nodes LEFT JOIN flags USING (run_id, node_id)
    GROUP BY run_id, node_id, status, score, seq ORDER BY run_id, seq
"""


def follow_in_text(case: Case, paths: Sequence[Path], options: ReadOptions, as_json: bool) -> None:
    """The summary, then each node that is new or has changed. As JSON, a line for each node."""
    seen: set[str] = set()
    with suppress(KeyboardInterrupt), progress_line() as progress:
        for count, loaded in enumerate(follow(case, paths, options, Event(), progress)):
            progress("")
            locate.remember(case.folder)
            if not (count or as_json):
                summarise(case, loaded, as_json=False)
            for row in case.sql(_NEWS).records():
                if (told := repr(row)) in seen:
                    continue
                seen.add(told)
                if as_json:
                    click.echo(json.dumps(plain(row)))
                elif count:
                    flagged = f"  flagged: {', '.join(row['rules'])}" if row["rules"] else ""
                    say(
                        one_line(
                            f"{row['node_id']} {row['status']} {number(row['score'])}{flagged}"
                        )
                    )


def follow_in_tui(case: Case, paths: Sequence[Path], options: ReadOptions) -> None:
    """The first load is shown; the rest happen in a thread, and the TUI sees the case change."""
    from workbench.tui.app import run_app

    stop = Event()
    failures: list[Exception] = []
    later = Thread(target=_drain, args=(follow(case, paths, options, stop), failures))

    def first(progress: Progress) -> Loaded:
        loaded = next(follow(case, paths, options, stop, progress), Loaded((), ()))
        locate.remember(case.folder)
        later.start()
        return loaded

    try:
        run_app(case, first, following=True)
    finally:
        stop.set()
        if later.is_alive():
            later.join()
    if failures:
        raise failures[0]


def _drain(loads: Iterator[Loaded], failures: list[Exception]) -> None:
    try:
        deque(loads, maxlen=0)
    except Exception as error:  # raised once the TUI has given the terminal back
        failures.append(error)
