"""The list of completions that hangs under the editor's cursor."""

from collections.abc import Sequence

from rich.text import Text
from textual.geometry import Offset
from textual.widgets import OptionList

from workbench.tui.sql.language import Completion

_MOST_OFFERED = 50
_BORDERS_AND_SCROLLBAR = 3


class CompletionMenu(OptionList, can_focus=False):
    """The editor keeps the focus, and steers this."""

    DEFAULT_CSS = """
    CompletionMenu {
        display: none;
        position: absolute;
        overlay: screen;
        constrain: inside inside;
        max-height: 8;
        padding: 0;
        border: round $primary;
        background: $panel;
        scrollbar-size-vertical: 1;
        & > .option-list--option-highlighted {
            color: $block-cursor-foreground;
            background: $block-cursor-background;
        }
        &:nocolor > .option-list--option-highlighted { text-style: bold underline; }
    }
    """

    _completions: Sequence[Completion] = ()

    def offer(self, completions: Sequence[Completion], word_start: Offset) -> None:
        self._completions = completions[:_MOST_OFFERED]
        self.display = bool(completions)
        if completions:
            width = max(len(completion.text) for completion in self._completions) + 2
            self.set_options(
                Text.assemble(text.ljust(width), (kind, "dim")) for text, kind in self._completions
            )
            self.highlighted = 0
            self.styles.width = width + len("function") + _BORDERS_AND_SCROLLBAR
            self.styles.offset = word_start + Offset(-1, 1)

    @property
    def choice(self) -> str:
        return self._completions[self.highlighted or 0].text
