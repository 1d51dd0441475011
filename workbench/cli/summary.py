"""What `load`, `open` and `demo` do with a load: show it in the TUI, or print its summary."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from workbench.case import Case, locate
from workbench.case.audits import Audit, read_audit
from workbench.cli.output import has_terminal, progress_line, say, say_json, tell, wrapped
from workbench.flags.wording import gist
from workbench.loading import Loaded
from workbench.model import STATUSES, Lead, Problem, Run
from workbench.readers import Progress
from workbench.text import counted, number, one_line

Loader = Callable[[Progress], Loaded]

_LEADS_SHOWN = 5
_PROBLEMS_SHOWN = 3


def open_or_summarise(case: Case, loader: Loader, as_json: bool) -> None:
    if as_json or not has_terminal():
        load_and_summarise(case, loader, as_json)
        return
    from workbench.tui import run_app

    run_app(case, _remembering(case, loader))


def load_and_summarise(case: Case, loader: Loader, as_json: bool) -> None:
    with progress_line() as progress:
        loaded = _remembering(case, loader)(progress)
    summarise(case, loaded, as_json)


@dataclass(frozen=True)
class _Summary:
    """What is told of a run. It is counted in the case, since the run may be large."""

    run: Run  # with no node but its best
    counts: Counter[tuple[bool, str]]  # by whether a node is logged, and its status
    leads: Sequence[Lead]
    progress: Audit


def summarise(case: Case, loaded: Loaded, as_json: bool) -> None:
    runs = {run.run_id: run for run in case.runs()}
    summaries = [_summary(case, runs[run_id]) for run_id in loaded.run_ids]
    if as_json:
        say_json([_facts(summary) for summary in summaries])
    for summary in summaries:
        if not as_json:
            _say_run(summary)
        _warn(summary.run.problems)
    _warn(loaded.unread)
    tell(f"Case: {case.folder}")


def _summary(case: Case, run: Run) -> _Summary:
    snapshot, run_id = case.snapshot(), run.run_id
    run = snapshot.outline(run.run_id, [snapshot.best_id(run) or ""])
    sql = "SELECT kind != 'unlogged', status, count(*) FROM stored.nodes WHERE run_id = ?"
    rows = snapshot.rows(f"{sql} GROUP BY ALL", run_id)
    counts = Counter({(logged, status): count for logged, status, count in rows})
    return _Summary(run, counts, snapshot.leads(run_id), read_audit(snapshot, run_id))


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
        "nodes": counts.total(),
        **{status: counts[True, status] + counts[False, status] for status in STATUSES},
        "best": run.best and {"node_id": run.best.node_id, "score": run.best.score},
        "leads": summary.leads,
        "problems": run.problems,
        "progress": summary.progress,
    }


def _say_run(summary: _Summary) -> None:
    run, leads, progress = summary.run, summary.leads, summary.progress
    say(f"{one_line(run.name)}  ({run.format} run {run.run_id})", bold=True)
    if run.note:
        say(wrapped(run.note, "  note    "), colour="cyan")
    say(wrapped(_counts(summary.counts), "  nodes   "))
    better = "higher" if run.direction == "max" else "lower"
    say(wrapped(f"{run.metric}, {better} is better. {run.basis}", "  metric  "))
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
