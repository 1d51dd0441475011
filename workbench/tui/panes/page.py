"""One tab of the detail pane."""

from collections.abc import Callable
from typing import ClassVar

from textual.message import Message

from workbench.tui.reading import Reading
from workbench.tui.widgets.document import Document


class Page(Document):
    title: ClassVar[str]

    class Moved(Message):
        """The cursor is on another line."""

    def prepare(self, reading: Reading) -> Callable[[], None]:
        """Do the slow part of showing a node, in a thread. Return the quick part."""
        raise NotImplementedError

    def tab(self) -> str:
        return self.title

    def position(self) -> str:
        """Where the cursor is, for the pane's lower border."""
        return ""

    def moved(self) -> None:
        self.post_message(self.Moved())
