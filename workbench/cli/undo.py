import click

from workbench.case import Case
from workbench.cli.options import format_option, pass_case
from workbench.cli.output import say, say_json


@click.command("undo")
@format_option
@pass_case
def command(case: Case, as_json: bool) -> None:
    """Take back the latest verdict or note."""
    undone = case.undo()
    if as_json:
        say_json([undone] if undone else [])
    elif undone:
        say(f"{undone.node_id}: took back {undone.verdict or 'a note'}")
    else:
        say("Nothing to undo.")
