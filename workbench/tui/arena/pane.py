"""A page of text, tables and charts, drawn again when the arena or the room changes."""

from collections.abc import Callable, Iterator, Sequence

from workbench.tui.arena.pages import Room
from workbench.tui.arena.source import Source
from workbench.tui.widgets.document import Document, Line
from workbench.tui.work import in_background


class Sheet(Document):
    def __init__(self, write: Callable[[Source, Room], Iterator[Line]]) -> None:
        super().__init__()
        self.add_class("pane")
        self.placeholder = "Reading…"
        self._write = write
        self._source: Source | None = None
        self._wanted: object = None

    @property
    def chosen(self) -> object:
        return self.cursor_about

    def show(self, source: Source) -> None:
        self._source = source
        self._rewrite()

    def on_resize(self) -> None:
        self._rewrite()

    def _rewrite(self) -> None:
        source, room = self._source, Room(self.text_width, self.size.height)
        if source and self.display and self.size and (source, room) != self._wanted:
            self._wanted = source, room
            write = self._write
            in_background(self, "draw the page", lambda: [*write(source, room)], self._written)

    def _written(self, lines: Sequence[Line]) -> None:
        if not self.lines:  # start on the first row that enter would open, if it is near the top
            near = enumerate(lines[: self.size.height // 2])
            self.set_lines(lines)
            self.place_cursor(self.row_of(next((at for at, line in near if line.about), 0)))
        elif self.cursor_about:
            self.revise(lines)
        else:  # a chart's lines change with every step, so go by their number
            at = self.line_number
            with self.steady():
                self.set_lines(lines)
                self.cursor = min(self.row_of(at), max(len(self.rows) - 1, 0))
