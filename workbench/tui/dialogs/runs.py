"""Choose one of the case's runs."""

from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.binding import BindingType

from workbench.model import Run
from workbench.text import one_line
from workbench.tui.dialogs.dialog import Dialog
from workbench.tui.keys import bind
from workbench.tui.run_view import RunView
from workbench.tui.widgets.rows import RowList


class _Row(NamedTuple):
    run: Run
    is_detail: bool


class _RunList(RowList[_Row]):
    def continues(self, row: _Row) -> bool:
        return row.is_detail

    def draw(self, row: _Row, width: int) -> Text:
        run = row.run
        if row.is_detail:
            return Text.assemble(("  " + one_line(run.note or run.path, width - 2), "muted"))
        about = one_line(f"{run.format} · {run.metric} · {run.run_id}")
        return Text.assemble((one_line(run.name), "strong"), (f"  {about}", "muted"))


class RunPicker(Dialog[str]):
    """Dismisses with a run id."""

    BINDINGS: ClassVar[list[BindingType]] = [bind("enter", "choose", "runs.open", "Open this run")]

    def __init__(self, view: RunView) -> None:
        self._list = _RunList()
        super().__init__(self._list, "Runs", "enter opens")
        self._list.set_rows([_Row(run, detail) for run in view.runs for detail in (False, True)])
        self._list.cursor = 2 * [run.run_id for run in view.runs].index(view.run.run_id)

    def action_choose(self) -> None:
        self.dismiss(self._list.rows[self._list.cursor].run.run_id)
