"""The keys, read from the bindings themselves, and what the signs mean."""

from collections.abc import Iterable, Iterator, Mapping

from textual.binding import Binding, BindingType

from workbench.tui import marks
from workbench.tui.dialogs.dialog import Dialog
from workbench.tui.keys import spelled
from workbench.tui.widgets.document import Document, Line

_KEYS_WIDTH = 14
_SIGNS = (
    *((mark, status, f"A node that is {status}") for status, mark in marks.STATUS.items()),
    (marks.INVALID, "caution", "A node that is not valid, so it cannot be the best"),
    (marks.BEST, "best", "The best kept node"),
    *((mark, level, f"A flag of {level} severity") for level, mark in marks.SEVERITY.items()),
    (marks.MEASURED, "measured", "Measured by trials; in the diff's gutter, the share of the gain"),
    (marks.NOTE, "accent", "A node with a note"),
    (marks.CURRENT, "accent", "On the curve: the current node"),
    ("┈", "muted", "On the curve: the best kept score so far"),
)


class Help(Dialog[None]):
    def __init__(self, sections: Mapping[str, Iterable[BindingType]]) -> None:
        super().__init__(Document(list(_lines(sections))), "Help", "j k scroll")


def _lines(sections: Mapping[str, Iterable[BindingType]]) -> Iterator[Line]:
    yield Line("A flag is a suspicion. Read the diff, run a trial, give your verdict.", "muted")
    for title, bindings in sections.items():
        yield from (Line(""), Line(title, "heading"))
        for binding in bindings:
            if isinstance(binding, Binding):
                keys = " ".join(spelled(binding)).ljust(_KEYS_WIDTH)
                yield Line(binding.tooltip, gutter=((f"  {keys}", "strong"),))
    yield from (Line(""), Line("Signs", "heading"))
    for mark, style, meaning in _SIGNS:
        yield Line(meaning, gutter=((f"  {mark.ljust(_KEYS_WIDTH)}", style),))
