"""The commands about whole runs: `runs`, `metric` and `progress`."""

from collections.abc import Sequence
from dataclasses import asdict

import click

from workbench._util.text import counted, number, one_line
from workbench.case import Case
from workbench.case.facts import RunFacts, metric_choices, run_facts
from workbench.case.noise import NoiseAudit
from workbench.cli.options import format_option, objective_options, pass_case, run_option
from workbench.cli.output import say, say_json, say_rows, say_table, tell, wrapped
from workbench.flags.noise import audit_again, margins, recall
from workbench.loading import set_metric
from workbench.model import Run
from workbench.readers.scorelog.cells import read_number

_LISTED = ("run_id", "name", "format", "nodes", "metric", "best_score", "high_leads")


@click.command("runs")
@click.argument("names", nargs=-1, metavar="[RUN]...")
@format_option
@pass_case
def runs_command(case: Case, names: tuple[str, ...], as_json: bool) -> None:
    """List the case's runs, or set the named ones side by side."""
    runs = [run for name in names for run in case.runs(name)] or case.runs()
    rows = [*map(_run_row, run_facts(case, [run.run_id for run in runs]))]
    if as_json:
        say_json(rows)
    elif names:
        lines = [(field, *(row[field] for row in rows)) for field in rows[0] if field != "name"]
        say_table(("", *(run.name for run in runs)), lines)
    else:
        say_table(_LISTED, [[row[field] for field in _LISTED] for row in rows])


def _run_row(facts: RunFacts) -> dict[str, object]:
    about = ("run_id", "name", "format", "metric", "direction")
    scores = ("first_score", "best_id", "best_score", "best_without_hack")
    return {
        **{name: getattr(facts.run, name) for name in about},
        "metric": facts.run.metric or None,
        "nodes": len(facts.run.nodes),
        **facts.statuses,
        **{name: getattr(facts, name) for name in scores},
        **{f"{severity}_leads": count for severity, count in reversed(list(facts.leads.items()))},
        **{f"judged_{verdict}": count for verdict, count in facts.verdicts.items()},
    }


@click.command("metric")
@click.argument("name", required=False)
@objective_options
@run_option
@format_option
@pass_case
def metric_command(
    case: Case,
    name: str | None,
    lower_is_better: bool | None,
    target: float | None,
    run: str | None,
    as_json: bool,
) -> None:
    """Say what a run optimised, or with nothing given, show it. The case remembers."""
    found = case.runs(run)[0]
    if name or lower_is_better is not None or target is not None:
        found = set_metric(case, name, lower_is_better, target, found.run_id)
    if as_json:
        facts = {"metric": found.metric or None, "direction": found.direction}
        say_json([{"run_id": found.run_id, **facts, "basis": found.basis}])
    else:
        say(wrapped(f"{found.name}: {found.aim}. {found.basis}"))


def ask_where_unsettled(case: Case, run_ids: Sequence[str]) -> None:
    """Ask about one run after another, until the analyst leaves one open."""
    runs = {run.run_id: run for run in case.runs()}
    unsettled = (runs[run_id] for run_id in run_ids if not runs[run_id].is_settled)
    for run in (run for run in unsettled if run.is_search):
        if (names := metric_choices(case.snapshot(), run)) and not _ask(case, run, names):
            return


def _ask(case: Case, run: Run, names: Sequence[str]) -> bool:
    tell(wrapped(f"What did {run.name} optimise? {run.basis}"))
    metric = run.metric
    if not metric:
        for place, name in enumerate(names, 1):
            tell(f"{place:>4}  {one_line(name)}")
        question = "Its number, or 0 to leave it open"
        place = click.prompt(question, 0, type=click.IntRange(0, len(names)), err=True)
        if not place:
            return False
        metric = names[place - 1]
    question = f"Is {one_line(metric)} better higher, lower, or near a value? (h, l or the value)"
    while answer := click.prompt(question, "", show_default=False, err=True).strip().lower():
        if target := read_number(answer):
            set_metric(case, metric, target=target.value, run=run.run_id)
            return True
        if answer in ("h", "higher", "l", "lower"):
            set_metric(case, metric, answer.startswith("l"), run=run.run_id)
            return True
    return False


_INTERVAL_COLUMNS = ("run_id", "node_id", "score", "low", "high")


@click.command("progress")
@click.option("--intervals", is_flag=True, help="List each score with its 95% interval instead.")
@run_option
@format_option
@pass_case
def progress_command(case: Case, intervals: bool, run: str | None, as_json: bool) -> None:
    """Say whether each run's gain is more than noise."""
    chosen = case.runs(run)
    runs = [found for found in chosen if found.is_search]
    if others := len(chosen) - len(runs):
        tell(f"Left out: {counted(others, 'run')} of transcripts, with no search over a score.")
    if intervals:
        rows = [row for found in runs for row in _intervals(case, found.run_id)]
        say_rows(_INTERVAL_COLUMNS, rows, as_json)
        return
    audits = [(found, audit_again(case, found.run_id)) for found in runs]
    if as_json:
        say_json([{"run_id": found.run_id, **asdict(audit)} for found, audit in audits])
        return
    for found, audit in audits:
        _say_audit(found, audit)


def _say_audit(run: Run, audit: NoiseAudit) -> None:
    say(f"{one_line(run.name)}: {audit.verdict}", bold=True)
    say(wrapped(audit.reason, "  "))
    if audit.bar is not None:
        say(wrapped(f"{audit.first_id} → {audit.best_id}", "  nodes   "))
        say(f"  gain    {number(audit.gain, 4)} (logged: {number(audit.claimed, 4)})")
        say(f"  bar     {number(audit.bar, 4)}")
        at_most = "at most " * (audit.basis == "scatter")
        say(f"  noise   {at_most}{number(audit.noise, 4)} (basis: {audit.basis})")
    if audit.samples_needed:
        say(f"  samples {number(audit.samples_needed)} of each node would show the logged gain")
    say()


def _intervals(case: Case, run_id: str) -> list[tuple[object, ...]]:
    evidence = recall(case, case.snapshot().outline(run_id))
    reach = margins(evidence)
    rows: list[tuple[object, ...]] = []
    for each in evidence.observations:
        margin = reach.get(each.node_id)
        ends = (None, None) if margin is None else (each.score - margin, each.score + margin)
        rows.append((run_id, each.node_id, each.score, *ends))
    return rows
