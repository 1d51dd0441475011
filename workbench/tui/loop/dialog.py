"""The command that a key press would run, shown first."""

from typing import ClassVar, Literal

from textual.binding import BindingType

from workbench.tui.dialogs.dialog import Dialog
from workbench.tui.keys import bind
from workbench.tui.widgets.document import Document, Line, shown_lines

Choice = Literal["run", "edit"]


class LoopDialog(Dialog[Choice]):
    # Not enter, which is too easily typed ahead.
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("y", "choose('run')", "loop.run", "Start the loop, or stop it"),
        bind("i", "choose('edit')", "loop.edit", "Edit its options"),
    ]

    def __init__(self, command: str, about: str, running: bool) -> None:
        lines = [
            Line("Stop this loop?" if running else "Run this loop?", "heading"),
            *(Line(line, "strong") for line in shown_lines(command)),
            Line(""),
            *(Line(line, "muted") for line in shown_lines(about)),
        ]
        keys = "y stops" if running else "y starts · i edits"
        super().__init__(Document(lines), "Research loop", keys)
        self._can_edit = not running

    def action_choose(self, choice: Choice) -> None:
        if self.is_active and (choice == "run" or self._can_edit):
            self.dismiss(choice)
