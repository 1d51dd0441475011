"""Ask before something is deleted."""

from typing import ClassVar

from textual.binding import BindingType

from workbench.tui.dialogs.dialog import Dialog
from workbench.tui.keys import bind
from workbench.tui.widgets.document import Document, Line, shown_lines


class ConfirmDelete(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("y", "dismiss(True)", "confirm.yes", "Delete it"),
        bind("n", "dismiss(False)", "confirm.no", "Keep it"),
    ]

    def __init__(self, question: str) -> None:
        body = Document([Line(text) for text in shown_lines(question)])
        body.shows_cursor = False
        super().__init__(body, "Delete", "y deletes")
