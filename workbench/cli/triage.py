"""The commands for reading nodes and judging them: `leads`, `show`, `compare`, `mark`, `undo`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import click

from workbench._util.text import number, one_line
from workbench.case import Case
from workbench.case.transcripts import read_labels, spell_labels
from workbench.cli.options import format_option, pass_case, run_option
from workbench.cli.output import say, say_json, say_table, tell, wrapped
from workbench.flags.ranker import CHOICES, Choice
from workbench.model import JUDGEMENTS, Change, Flag, Judgement, Message, Node

_MARGIN = " " * 11


@click.command("leads")
@click.option("--all", "with_low", is_flag=True, help="Include leads of low severity.")
@click.option(
    "--order",
    type=click.Choice(CHOICES),
    default="auto",
    help="The rules' order, or one learned from your verdicts. auto: whichever tests better.",
)
@run_option
@format_option
@pass_case
def leads_command(
    case: Case, with_low: bool, order: Choice, run: str | None, as_json: bool
) -> None:
    """List what deserves a look, with your verdicts so far."""
    runs = case.runs(run)
    from workbench.flags.ranker import Ranker

    ranker = Ranker(case, order)
    tell(ranker.status)
    rows = []
    for found in runs:
        judged = {node: v.verdict for node, v in case.journal.verdicts(found.run_id).items()}
        ranking = ranker.rank(found.run_id)
        leads = [lead for lead in ranking.leads if with_low or lead.severity != "low"]
        rows += [
            {"run_id": found.run_id, "rank": lead.rank, "node_id": node, "severity": lead.severity}
            | {"summary": lead.summary, "verdict": judged.get(node)}
            | {"place": place, "why": ranking.reasons.get(lead.rank)}
            for place, lead in enumerate(leads, 1)
            for node in lead.node_ids
        ]
        if as_json:
            continue
        say(f"{one_line(found.name)}{'' if leads else ': no leads'}", bold=True)
        for lead in leads:
            say(wrapped(lead.summary, f"{lead.rank:>3} {lead.severity:<7}"))
            nodes = (f"{n} ({judged[n]})" if judged.get(n) else n for n in lead.node_ids)
            say(wrapped(", ".join(nodes), _MARGIN), colour="cyan")
            if why := ranking.reasons.get(lead.rank):
                say(wrapped(f"moved by: {why}", _MARGIN))
    if as_json:
        say_json(rows)


@click.command("show")
@click.argument("node")
@click.option("--transcript", is_flag=True, help="Print its transcripts too.")
@run_option
@format_option
@pass_case
def show_command(case: Case, node: str, transcript: bool, run: str | None, as_json: bool) -> None:
    """Print NODE's flags, its metrics against its parent, and its diff."""
    run_id, node_id = case.find(node, run)
    snapshot = case.snapshot()
    shown = snapshot.node(run_id, node_id)
    shown = shown if transcript else replace(shown, messages=())
    flags = [flag for flag in snapshot.flags(run_id) if flag.node_id == node_id]
    verdict = case.journal.verdicts(run_id).get(node_id)
    labels = read_labels(case.journal).get((run_id, node_id), {})
    if as_json:
        judged = {"verdict": verdict, "labels": labels}
        say_json({"run_id": run_id, "node": shown, "flags": flags} | judged)
        return
    say(f"{node_id}  {shown.status}  score {number(shown.score)}  ({shown.source})", bold=True)
    say(shown.message)
    if verdict:
        say(wrapped(verdict.note, f"verdict: {verdict.verdict or 'none'}  "))
    if labels:
        say(wrapped(spell_labels(labels), "labels: "))
    for flag in flags:
        place = ":".join(str(part) for part in (flag.path, flag.line) if part)
        say(wrapped(f"{flag.rule} {place}: {flag.reason}", f"{flag.severity:<7}"), colour="yellow")
    outline = snapshot.outline(run_id)
    parent = next((n for n in outline.ancestors(shown) if n.score is not None), None)
    parent = parent and snapshot.node(run_id, parent.node_id)
    say_metrics(parent and outline.as_tested_with(parent, shown), shown)
    say_changes(shown.changes, flags)
    if not shown.changes and case.runs(run_id)[0].is_search:
        say(f"\n{_why_no_diff(shown)}")
    for message in shown.messages:
        _say_message(message)


def _why_no_diff(node: Node) -> str:
    return "It changed no file." if node.code else "Its code is not in the archive."


def _say_message(message: Message) -> None:
    speaker = f"{message.role} {message.tool}" if message.tool else message.role
    say()
    say(one_line(f"[{message.transcript_id} {message.seq}] {speaker}"), bold=True)
    say(message.text)


@click.command("compare")
@click.argument("old")
@click.argument("new")
@run_option
@format_option
@pass_case
def compare_command(case: Case, old: str, new: str, run: str | None, as_json: bool) -> None:
    """Print the metrics and the diff from node OLD to node NEW."""
    comparison = case.compare(old, new, run)
    a, b = comparison.old, comparison.new
    if comparison.caveat:
        tell(f"warning: {comparison.caveat}")
    if as_json:
        sides = [{"node_id": n.node_id, "score": n.score, "metrics": n.metrics} for n in (a, b)]
        say_json({"old": sides[0], "new": sides[1], "changes": comparison.changes})
        return
    say(f"{a.node_id} → {b.node_id}", bold=True)
    say_metrics(a, b)
    say_changes(comparison.changes)


_SIGN_COLOURS = {"+": "green", "-": "red"}


def say_metrics(old: Node | None, new: Node) -> None:
    before: Mapping[str, float] = old.metrics if old else {}
    rows = [
        (name, a := before.get(name), b := new.metrics.get(name), _difference(a, b))
        for name in {**new.metrics, **before}
    ]
    if rows:
        say()
        say_table(("metric", old.node_id if old else "parent", new.node_id, "change"), rows)


def say_changes(changes: Sequence[Change], flags: Sequence[Flag] = ()) -> None:
    for change in changes:
        say()
        kind = f"{change.kind}, binary" if change.binary else change.kind
        say(f"{one_line(change.path)} ({kind})", bold=True)
        own = [flag for flag in flags if flag.path == change.path and flag.line is not None]
        for hunk in change.hunks:
            say(f"@@ {one_line(hunk.section)}".rstrip(), colour="cyan")
            for line in hunk.lines():
                number = line.old if line.sign == "-" else line.new
                say(f"{number:>5} {line.sign}{line.text}", colour=_SIGN_COLOURS.get(line.sign))
                for flag in own:
                    if flag.line == (line.old if flag.side == "old" else line.new):
                        say(wrapped(f"{flag.severity}: {flag.rule}", "    ^ "), colour="yellow")


def _difference(before: float | None, after: float | None) -> float | None:
    return None if before is None or after is None else after - before


@click.command("search")
@click.argument("text")
@run_option
@format_option
@pass_case
def search_command(case: Case, text: str, run: str | None, as_json: bool) -> None:
    """List the nodes of all runs whose message, diff or transcript holds TEXT, with snippets."""
    hits = case.search(text, run)
    if as_json:
        say_json(hits)
        return
    columns = ("run_id", "node_id", "status", "score", "message", "places", "place", "snippet")
    cut = (replace(hit, message=one_line(hit.message, 50)) for hit in hits)
    say_table(columns, [[getattr(hit, name) for name in columns] for hit in cut])


@click.command("mark")
@click.argument("node")
@click.argument("verdict", type=click.Choice(JUDGEMENTS), required=False)
@click.option("--note", metavar="TEXT", help="Why. An earlier note stays unless this replaces it.")
@run_option
@format_option
@pass_case
def mark_command(
    case: Case,
    node: str,
    verdict: Judgement | None,
    note: str | None,
    run: str | None,
    as_json: bool,
) -> None:
    """Give NODE a verdict, a note or both."""
    if verdict is None and note is None:
        raise click.UsageError(f"Give a verdict ({', '.join(JUDGEMENTS)}) or a --note.")
    given = case.mark(node, verdict, note, run)
    if as_json:
        say_json([given])
    else:
        say(f"{given.node_id}: {verdict or 'note saved'}")


@click.command("undo")
@format_option
@pass_case
def undo_command(case: Case, as_json: bool) -> None:
    """Take back the latest verdict or note."""
    undone = case.undo()
    if as_json:
        say_json([undone] if undone else [])
    elif undone:
        say(f"{undone.node_id}: took back {undone.verdict or 'a note'}")
    else:
        say("Nothing to undo.")
