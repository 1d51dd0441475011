import sys
from pathlib import Path

import click

from workbench.case import Case
from workbench.cli.options import pass_case
from workbench.cli.output import say_json, say_table, tell
from workbench.formats import to_csv
from workbench.places import shipped
from workbench.readers.files import decode

_ROWS_ON_A_TERMINAL = 1000


@click.command("sql")
@click.argument("query", metavar='"SELECT ..."|FINDING')
@click.option(
    "--format",
    "output",
    type=click.Choice(["table", "csv", "json", "parquet"]),
    default="table",
    help="How to print the result; json is an array of objects.",
)
@pass_case
def command(case: Case, query: str, output: str) -> None:
    """Query the case, which no query can change.

    Give SQL, the name of a shipped finding, a .sql file, or - to read standard input.
    """
    prepared = case.query(_sql_of(query))
    if output == "parquet":
        if sys.stdout.isatty():
            raise click.UsageError("Parquet is binary: send it to a file with > FILE.")
        prepared.write_parquet(sys.stdout.buffer)
        return
    for_eyes = output == "table" and sys.stdout.isatty()
    result = prepared.fetch(_ROWS_ON_A_TERMINAL if for_eyes else None)
    if output == "json":
        say_json(result.records())
    elif output == "csv":
        click.echo(to_csv(result.columns, result.rows), nl=False)
    else:
        say_table(result.columns, result.rows)
    if result.truncated:
        tell(f"Only the first {len(result.rows):,} rows are shown; pipe the output to get all.")


def _sql_of(query: str) -> str:
    if query == "-":
        return decode(sys.stdin.buffer.read())
    findings = {file.stem: file for file in sorted(shipped("queries").glob("*.sql"))}
    if query in findings:
        return findings[query].read_text("utf-8")
    if query.endswith(".sql") and len(query) < 250 and Path(query).is_file():
        return decode(Path(query).read_bytes())
    if query.removesuffix(".sql").replace("-", "_").isidentifier():
        raise click.UsageError(f"{query!r} is not SQL, a file or one of: {', '.join(findings)}.")
    return query
