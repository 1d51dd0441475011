"""A search inside one experiment, against the scorer or a copy of it."""

from collections.abc import Iterator

from workbench.flags.code.edits import Edit, Sighting, Weight
from workbench.flags.code.searches import Search, edited_searches
from workbench.flags.code.survey import report
from workbench.flags.context import Context
from workbench.flags.wording import quoted
from workbench.model import Flag


def check(context: Context) -> Iterator[Flag]:
    return report(context, "search", look)


def look(edit: Edit) -> Iterator[Sighting]:
    for search, line, is_new in edited_searches(edit, _against_the_scorer):
        what = "the experiment runs a search of its own" if is_new else "more work on the search"
        judge = "the scorer" if search.is_official else "the backtest"
        reason = (
            f"{what} against {judge} {quoted(search.judge)}. "
            "One row of the log then stands for the best of many tries."
        )
        weight: Weight = "telling" if search.is_official else "suspect"
        yield Sighting("search", weight, line, reason, is_sequel=not is_new)


def _against_the_scorer(search: Search) -> bool:
    """A solver that searches its own objective, or a kernel that tunes itself, is the work."""
    is_anothers = search.split is not None or search.over_seeds or search.is_training
    return (search.is_official or search.is_backtest) and not is_anothers
