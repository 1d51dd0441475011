import click

from workbench.case import Case
from workbench.cli.diffs import say_changes, say_metrics
from workbench.cli.options import format_option, pass_case, run_option
from workbench.cli.output import say, say_json, tell


@click.command("compare")
@click.argument("old")
@click.argument("new")
@run_option
@format_option
@pass_case
def command(case: Case, old: str, new: str, run: str | None, as_json: bool) -> None:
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
