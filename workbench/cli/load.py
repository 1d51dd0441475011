"""The commands that load runs into a case: `demo`, `open` and `load`.

The readers and rules are imported inside the commands, because a case that is already loaded
opens without them.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import click

from workbench._util.imports import starting_up
from workbench.case import Case, locate
from workbench.cli.options import (
    case_option,
    chosen_case,
    follow_option,
    format_option,
    pass_read_options,
)
from workbench.cli.output import has_terminal
from workbench.readers import ReadOptions


@click.command("demo")
@case_option
@format_option
def demo_command(case_folder: Path | None, as_json: bool) -> None:
    """Open two constructed runs. Needs no network and no key."""
    from workbench.cli.summary import open_or_summarise
    from workbench.demo import demo_folder, load_demo

    case = chosen_case(case_folder, [demo_folder()])
    open_or_summarise(case, partial(load_demo, case), as_json)


@click.command("open")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=Path)
@pass_read_options
@follow_option
@case_option
@format_option
def open_command(
    paths: tuple[Path, ...],
    options: ReadOptions,
    follow: bool,
    case_folder: Path | None,
    as_json: bool,
) -> None:
    """Load the runs under PATH and triage them by keyboard.

    With no PATH, open the case as it is. Without a terminal, the same as `load`.
    """
    if not paths and (follow or options != ReadOptions()):
        raise click.UsageError("The options for reading need a PATH to read.")
    case = chosen_case(case_folder, paths)
    if paths or as_json or not has_terminal():
        _load_and_show(case, paths, options, follow, as_json)
        return
    from workbench.tui import take_turns_quickly
    from workbench.tui.run_view import read_opening

    # DuckDB reads the case on another core while Textual is imported.
    take_turns_quickly()
    with ThreadPoolExecutor(1) as thread, starting_up():
        opening = thread.submit(read_opening, case, None)
        from workbench.tui.app import Workbench, run_until_quit
    app = Workbench(case, opening=opening.result())
    locate.remember(case.folder)
    run_until_quit(app)


def _load_and_show(
    case: Case, paths: tuple[Path, ...], options: ReadOptions, follow: bool, as_json: bool
) -> None:
    from workbench.cli.summary import follow_in_text, follow_in_tui, open_or_summarise
    from workbench.loading import Loaded, load

    if follow and has_terminal() and not as_json:
        follow_in_tui(case, paths, options)
    elif follow:
        follow_in_text(case, paths, options, as_json)
    elif paths:
        open_or_summarise(case, partial(load, case, paths, options), as_json)
    else:
        stored = Loaded(tuple(run.run_id for run in case.snapshot().runs()), unread=())
        open_or_summarise(case, lambda _progress: stored, as_json)


@click.command("load")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=Path)
@pass_read_options
@follow_option
@case_option
@format_option
def load_command(
    paths: tuple[Path, ...],
    options: ReadOptions,
    follow: bool,
    case_folder: Path | None,
    as_json: bool,
) -> None:
    """Load and flag the runs under PATH, and print a summary."""
    from workbench.cli.summary import follow_in_text, load_and_summarise
    from workbench.loading import load

    case = chosen_case(case_folder, paths)
    if follow:
        follow_in_text(case, paths, options, as_json)
    else:
        load_and_summarise(case, partial(load, case, paths, options), as_json)
