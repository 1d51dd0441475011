"""One tab of the detail pane."""

from collections.abc import Callable
from typing import ClassVar

from workbench.tui.reading import Reading
from workbench.tui.widgets.document import Document


class Page(Document):
    title: ClassVar[str]

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        # Called at once, unlike a message's handler, so that one frame shows the whole move.
        self.followers: list[Callable[[], object]] = []

    def prepare(self, reading: Reading, again: bool) -> Callable[[], None]:
        """Do the slow part of showing a node, in a thread. Return the quick part.

        With `again` the node is on show already, and the analyst's place in it is kept.
        """
        raise NotImplementedError

    def clear(self, why: str) -> None:
        self.placeholder = why
        self.set_lines(())

    def tab(self) -> str:
        return self.title

    def position(self) -> str:
        """Where the cursor is, for the pane's lower border."""
        return ""

    def moved(self) -> None:
        for follower in self.followers:
            follower()
