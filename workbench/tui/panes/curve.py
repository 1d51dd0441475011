"""The score curve."""

from typing import ClassVar

from textual import events
from textual.binding import BindingType

from workbench.tui.keys import bind
from workbench.tui.triage import Triage
from workbench.tui.widgets.curve import Curve


class CurvePane(Curve, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("right,j,down", "step(1)", "curve.later", "The experiment after this one"),
        bind("left,k,up", "step(-1)", "curve.earlier", "The experiment before this one"),
        bind("enter", "screen.read", "curve.read", "Read this node"),
    ]

    def __init__(self, triage: Triage) -> None:
        super().__init__(triage.view, id="curve")
        self.triage = triage

    def on_mount(self) -> None:
        self.triage.follow(self._track, "listing", "current")

    def on_click(self, event: events.Click) -> None:
        offset, plot = event.get_content_offset(self), self.plot
        if offset is not None and plot is not None and plot.nodes:
            x, y = offset.x - plot.margin - 1, offset.y
            nearest = min(plot.nodes, key=lambda cell: abs(cell[0] - x) + 2 * abs(cell[1] - y))
            self.triage.select(plot.nodes[nearest].node_id)

    def action_step(self, step: int) -> None:
        if node_id := next(self.triage.onward(step, "time"), None):
            self.triage.select(node_id)

    def heading(self, metric: str) -> str:
        return f"3 {metric}"

    def _track(self) -> None:
        self.view, self.current = self.triage.view, self.triage.current
        self.replot()
        self.refresh()
