import click

from workbench.case import Case
from workbench.cli.options import format_option, pass_case, run_option
from workbench.cli.output import say_rows

_COLUMNS = ("run_id", "node_id", "status", "score", "message")


@click.command("search")
@click.argument("text")
@run_option
@format_option
@pass_case
def command(case: Case, text: str, run: str | None, as_json: bool) -> None:
    """List the nodes whose message, diff or transcript holds TEXT."""
    snapshot = case.snapshot()
    rows = []
    for run_id in (found.run_id for found in case.runs(run)):
        if not (matches := snapshot.search(run_id, text)):
            continue
        rows += [
            (run_id, node.node_id, node.status, node.score, node.message.partition("\n")[0])
            for node in snapshot.outline(run_id).nodes
            if node.node_id in matches
        ]
    say_rows(_COLUMNS, rows, as_json)
