import click

from workbench.case import Case
from workbench.cli.options import format_option, pass_case, run_option
from workbench.cli.output import say, say_json
from workbench.model import JUDGEMENTS, Judgement


@click.command("mark")
@click.argument("node")
@click.argument("verdict", type=click.Choice(JUDGEMENTS), required=False)
@click.option("--note", metavar="TEXT", help="Why. An earlier note stays unless this replaces it.")
@run_option
@format_option
@pass_case
def command(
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
