"""The line of keys at the foot of a screen."""

from textual.binding import Binding
from textual.widgets import Footer


class KeyBar(Footer):
    """Textual's footer rebuilds every key whenever the focus moves; this one, when they change."""

    def __init__(self, *, compact: bool = True) -> None:
        super().__init__(compact=compact, show_command_palette=False)
        self._listed: list[tuple[Binding, bool, str]] | None = None

    async def recompose(self) -> None:
        active = self.screen.active_bindings.values() if self.is_attached else ()
        listed = [
            (each.binding, each.enabled, each.tooltip) for each in active if each.binding.show
        ]
        if listed != self._listed:
            self._listed = listed
            await super().recompose()
