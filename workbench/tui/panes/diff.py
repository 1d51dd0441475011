"""The diff, with a line cursor and its flags."""

from collections.abc import Callable

from workbench.model import SEVERITIES, Flag
from workbench.text import one_line
from workbench.tui.panes.diff_lines import Diff, Place, lay_out_diff
from workbench.tui.panes.page import Page
from workbench.tui.reading import Reading


class DiffPage(Page):
    title = "Diff"

    def __init__(self) -> None:
        super().__init__(id="diff")
        self._flagged: dict[Flag, int] = {}

    @property
    def place(self) -> Place | None:
        """The line of code under the cursor."""
        about = self.cursor_about
        return about if isinstance(about, Place) else None

    def prepare(self, reading: Reading) -> Callable[[], None]:
        diff = lay_out_diff(reading)
        opening = self._opening_line(diff)
        for line in diff.lines[max(opening - 10, 0) : opening + 40]:
            if line.spans:
                line.spans()  # lexed here, the first screenful is cached for the screen's thread

        def show() -> None:
            self._flagged = diff.flagged
            self.set_lines(diff.lines)
            self.go_to(opening)

        return show

    def flag_places(self) -> list[tuple[int, int]]:
        return [(line, 0) for line in sorted(set(self._flagged.values()))]

    def position(self) -> str:
        if (place := self.place) is None:
            return ""
        removed = " (removed)" if place.side == "old" else ""
        return f"{one_line(place.path[-60:])}:{place.line}{removed}"

    @staticmethod
    def _opening_line(diff: Diff) -> int:
        """The gravest flag's; among equals, one on a line of code."""

        def weight(flag: Flag) -> tuple[int, bool]:
            on_code = isinstance(diff.lines[diff.flagged[flag]].about, Place)
            return SEVERITIES.index(flag.severity), on_code

        return diff.flagged[max(diff.flagged, key=weight)] if diff.flagged else 0
