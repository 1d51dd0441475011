"""The score curve."""

from functools import partial
from itertools import groupby
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import BindingType
from textual.strip import Strip
from textual.widget import Widget

from workbench.text import one_line
from workbench.tui import marks
from workbench.tui.keys import bind
from workbench.tui.plot import Plot
from workbench.tui.triage import Triage
from workbench.tui.work import in_background


class CurvePane(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("right,j,down", "step(1)", "curve.later", "The experiment after this one"),
        bind("left,k,up", "step(-1)", "curve.earlier", "The experiment before this one"),
        bind("enter", "screen.read", "curve.read", "Read this node"),
    ]
    ALLOW_SELECT = False

    def __init__(self, triage: Triage) -> None:
        super().__init__(id="curve", classes="pane")
        self.triage = triage
        self._plot: Plot | None = None
        self._wanted: object = None

    def on_mount(self) -> None:
        self.triage.follow(self._replot, "listing")
        self.triage.follow(self.refresh, "current")

    def on_resize(self) -> None:
        self._replot()

    def on_click(self, event: events.Click) -> None:
        offset, plot = event.get_content_offset(self), self._plot
        if offset is not None and plot is not None and plot.nodes:
            x, y = offset.x - plot.margin - 1, offset.y
            nearest = min(plot.nodes, key=lambda cell: abs(cell[0] - x) + 2 * abs(cell[1] - y))
            self.triage.select(plot.nodes[nearest].node_id)

    def action_step(self, step: int) -> None:
        if node_id := next(self.triage.onward(step, "time"), None):
            self.triage.select(node_id)

    def render_line(self, y: int) -> Strip:
        style = self.rich_style
        strip = Strip(self._row(y).render(self.app.console)).apply_style(style)
        return strip.adjust_cell_length(self.size.width, style)

    def _row(self, y: int) -> Text:
        plot, current = self._plot, self.triage.current
        if plot is None or plot.view is not self.triage.view or y > plot.axis:
            return Text()
        if plot.scale is None:
            return Text.assemble(("" if y else " No node has a score.", "muted"))
        here = plot.cell(current) if current else (-1, -1)
        edge = "└" if y == plot.axis else "┤" if y in plot.labels else "│"
        row = Text.assemble((plot.labels.get(y, "").rjust(plot.margin), "muted"), (edge, "faint"))
        cells = (_cell(plot, x, y, here) for x in range(plot.columns))
        for (mark, style), alike in groupby(cells):
            row.append(mark * len(list(alike)), style)
        return row

    def _replot(self) -> None:
        wanted = (self.triage.view, self.size.width - 1, self.size.height)
        if self.size and wanted != self._wanted:
            self._wanted = wanted
            in_background(self, "draw the curve", partial(Plot, *wanted), self._show)

    def _show(self, plot: Plot) -> None:
        self._plot, run = plot, plot.view.run
        is_log = plot.scale is not None and plot.scale.knee is not None
        self.border_title = Text(f"3 {one_line(run.metric, 40)}{' · log scale' if is_log else ''}")
        self.border_subtitle = marks.better(run)
        self.refresh()


def _cell(plot: Plot, x: int, y: int, here: tuple[int, int]) -> marks.Styled:
    if (x, y) == here:
        return marks.CURRENT, "here"
    if (x, y) in plot.nodes:
        return plot.mark(plot.nodes[x, y])
    if y == plot.axis:
        return "┴" if x == here[0] else "─", "faint"
    if x == here[0]:
        return "┊", "accent"
    return "┈" if plot.record.get(x) == y else " ", "faint"
