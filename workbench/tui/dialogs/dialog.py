"""A framed list in the middle of the screen."""

from typing import Any, ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import ModalScreen

from workbench.tui.keys import bind
from workbench.tui.widgets.rows import RowList

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [bind("escape,q", "dismiss", "dialog.close", "Close")]

    def __init__(self, body: RowList[Any], title: str, keys: str = "") -> None:
        super().__init__()
        self._body = body
        body.border_title = title
        body.border_subtitle = " · ".join(filter(None, (keys, "esc closes")))

    def compose(self) -> ComposeResult:
        yield self._body

    def on_mount(self) -> None:
        self.set_focus(self._body)  # now, so that no key typed ahead is lost
