from functools import partial
from pathlib import Path

import click

from workbench.cli.follow import follow_in_text
from workbench.cli.options import (
    case_option,
    chosen_case,
    follow_option,
    format_option,
    pass_read_options,
)
from workbench.cli.summary import load_and_summarise
from workbench.loading import load
from workbench.readers import ReadOptions


@click.command("load")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=Path)
@pass_read_options
@follow_option
@case_option
@format_option
def command(
    paths: tuple[Path, ...],
    options: ReadOptions,
    follow: bool,
    case_folder: Path | None,
    as_json: bool,
) -> None:
    """Load and flag the runs under PATH, and print a summary."""
    case = chosen_case(case_folder, paths)
    if follow:
        follow_in_text(case, paths, options, as_json)
    else:
        load_and_summarise(case, partial(load, case, paths, options), as_json)
