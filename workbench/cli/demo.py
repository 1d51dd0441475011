from functools import partial
from pathlib import Path

import click

from workbench.cli.options import case_option, chosen_case, format_option
from workbench.cli.summary import open_or_summarise
from workbench.demo import demo_folder, load_demo


@click.command("demo")
@case_option
@format_option
def command(case_folder: Path | None, as_json: bool) -> None:
    """Open two constructed runs. Needs no network and no key."""
    case = chosen_case(case_folder, [demo_folder()])
    open_or_summarise(case, partial(load_demo, case), as_json)
