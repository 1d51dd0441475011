"""The case's runs: a list to choose from, and two of them side by side."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import Screen

from workbench._util.text import counted, number, one_line
from workbench.case import Case
from workbench.case.facts import RunFacts, run_facts
from workbench.model import Run, Verdict
from workbench.tui import marks
from workbench.tui.dialogs import Dialog, Prompt
from workbench.tui.document import Document, Line
from workbench.tui.keys import KeyBar, bind
from workbench.tui.node_view import LabResults
from workbench.tui.panes.curve import Curve
from workbench.tui.rows import RowList
from workbench.tui.run_view import RunView, read_run
from workbench.tui.triage import Target, Triage
from workbench.tui.work import in_background, tell


class ComparedRun(NamedTuple):
    view: RunView
    facts: RunFacts
    verdicts: Mapping[str, Verdict]
    measured: LabResults


def read_side(case: Case, run_id: str) -> ComparedRun:
    return ComparedRun(
        read_run(case, run_id),
        run_facts(case, [run_id])[0],
        case.journal.verdicts(run_id),
        LabResults.of(case, run_id),
    )


class SideBySide(Screen[Target | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("tab,left,right", "cross", "pair.cross", "To the other run", "other run"),
        bind("enter", "choose", "pair.open", "Open this run, at this lead or score", "open"),
        bind("escape,q", "dismiss", "pair.close", "Back to the list of runs", "back"),
    ]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012

    def __init__(self, left: ComparedRun, right: ComparedRun) -> None:
        super().__init__()
        self._sides = {Document(list(_lines(side))): side for side in (left, right)}

    def compose(self) -> ComposeResult:
        runs = [side.view.run for side in self._sides.values()]
        alike = len({(run.metric.casefold(), run.direction) for run in runs}) == 1
        with Horizontal():
            for (document, side), other in zip(self._sides.items(), runs[::-1], strict=True):
                document.add_class("pane")
                document.border_title = Text(one_line(side.view.run.name))
                yield Vertical(Curve(side.view, [other] if alike else []), document)
        yield KeyBar()

    def on_mount(self) -> None:
        self.set_focus(next(iter(self._sides)))

    def action_cross(self) -> None:
        self.set_focus(next(document for document in self._sides if document is not self.focused))

    def action_choose(self) -> None:
        for document, side in self._sides.items():
            if document is self.focused:
                node_id = document.cursor_about
                self.dismiss((side.view.run.run_id, node_id if isinstance(node_id, str) else None))


def _lines(side: ComparedRun) -> Iterator[Line]:
    """Both sides have the same facts in the same order, so that they can be read across."""
    view, facts = side.view, side.facts
    best = facts.best_id and f"{number(facts.best_score)} at {marks.label(view, facts.best_id)}"
    for name, value, node_id in (
        ("format", one_line(view.run.format), None),
        ("first", number(facts.first_score), None),
        ("best", best or "none", facts.best_id),
        ("without hacks", number(facts.best_without_hack), None),
        ("nodes", _tally(facts.statuses), None),
        ("leads", _tally(dict(reversed([*facts.leads.items()]))), None),
        ("verdicts", _tally(facts.verdicts), None),
    ):
        yield Line(value, "strong" if node_id else "", ((name.ljust(14), "muted"),), about=node_id)
    if view.run.note:
        yield from (Line(""), Line(one_line(view.run.note), "caution"))
    for lead in view.leads:
        if lead.severity == "low":
            continue
        given = (side.verdicts[node].verdict for node in lead.node_ids if node in side.verdicts)
        standing = " · ".join([side.measured.state(lead), *dict.fromkeys(filter(None, given))])
        gutter = ((f"{lead.rank} ", "strong"), marks.severity_mark(lead.severity), (" ", ""))
        blank = ((" " * (len(str(lead.rank)) + 3), ""),)
        yield Line("")
        yield Line(one_line(lead.summary, 300), gutter=gutter, about=lead.node_ids[0])
        yield Line(standing, "muted", blank, about=lead.node_ids[0])


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"


_ROOMY = 10  # runs; with more, each takes one row


class _Row(NamedTuple):
    run: Run
    is_detail: bool


class _RunList(RowList[_Row]):
    def __init__(self, open_id: str) -> None:
        super().__init__()
        self.facts: Mapping[str, RunFacts] = {}
        self.placeholder = "No run matches. Esc lists them all."
        self._open_id = open_id

    def continues(self, row: _Row) -> bool:
        return row.is_detail

    def draw(self, row: _Row, width: int) -> Text:
        run, facts = row.run, self.facts.get(row.run.run_id)
        if row.is_detail:
            times = [n.time for n in facts.run.nodes if n.time] if facts else []
            log = run.origin.get("log") if run.format == "git" else None
            where = f"{log} in {run.path}" if log else run.path
            ended = f"{max(times):%Y-%m-%d} · " if times else ""
            return Text.assemble(("  " + one_line(ended + (run.note or where), width - 2), "muted"))
        metric_width = 16 if width > 90 else 8
        name_width = max(width - metric_width - 47, 12)
        text = Text.assemble(
            (
                marks.fitted(run.name, name_width),
                "heading" if run.run_id == self._open_id else "strong",
            ),
            (f" {marks.fitted(run.format, 10)}", "muted"),
        )
        if facts:
            text.append(f"{counted(len(facts.run.nodes), 'node'):>12} ")
            for severity in ("high", "medium"):
                count = facts.leads[severity]
                text.append((f"{marks.SEVERITY[severity]}{count}" * bool(count)).ljust(4), severity)
            text.append(marks.BEST, "best").append(f"{number(facts.best_score, 5):>10} ", "strong")
            text.append(f"{marks.better(run)[0]} {marks.fitted(run.metric, metric_width)}", "muted")
        return text


class RunPicker(Dialog[Target]):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("enter", "choose", "runs.open", "Open this run"),
        bind("v", "compare", "runs.compare", "Set this run beside the one that is open"),
        bind("slash", "search", "runs.search", "Search names, formats, metrics, paths and ids"),
        bind("escape", "back", "runs.back", "End the search, or close"),
    ]

    def __init__(self, triage: Triage) -> None:
        self._case, self._runs = triage.case, triage.view.runs
        self._open_id = triage.view.run.run_id
        self._list = _RunList(self._open_id)
        self._search = ""
        super().__init__(self._list, "Runs", "enter opens · v side by side · / searches")
        self._narrow("")

    def on_mount(self) -> None:
        def count() -> dict[str, RunFacts]:
            searches = [run.run_id for run in self._runs if run.is_search]
            return {facts.run.run_id: facts for facts in run_facts(self._case, searches)}

        def show(facts: Mapping[str, RunFacts]) -> None:
            self._list.facts = facts
            self._list.refresh()

        in_background(self, "count the runs", count, show)

    def action_choose(self) -> None:
        if run_id := self._chosen:
            self.dismiss((run_id, None))

    def action_compare(self) -> None:
        others = [run.run_id for run in self._runs if run.run_id != self._open_id]
        other = others[0] if len(others) == 1 else self._chosen
        if other is None or other == self._open_id:
            tell(self, "Move to another run, to set it beside the one that is open.")
            return
        read = partial(read_side, self._case)
        in_background(
            self,
            "read the runs",
            lambda: (read(self._open_id), read(other)),
            lambda sides: self.app.push_screen(SideBySide(*sides), self._leave_for),
        )

    async def action_search(self) -> None:
        hint = "Words in a name, format, metric, path or id"
        await self.app.push_screen(Prompt("Search the runs", placeholder=hint), self._narrow)

    def action_back(self) -> None:
        if self._search:
            self._narrow("")
        else:
            self.dismiss(None)

    @property
    def _chosen(self) -> str | None:
        return self._list.rows[self._list.cursor].run.run_id if self._list.rows else None

    def _leave_for(self, target: Target | None) -> None:
        if target is not None:
            self.dismiss(target)

    def _narrow(self, search: str | None) -> None:
        if search is None:
            return
        self._search, chosen = search, self._chosen or self._open_id
        runs = [run for run in self._runs if _holds(run, search)]
        details = (False, True) if len(runs) <= _ROOMY else (False,)
        rows = [_Row(run, is_detail) for run in runs for is_detail in details]
        self._list.set_rows(rows)
        self._list.cursor = next((i for i, row in enumerate(rows) if row.run.run_id == chosen), 0)
        total = counted(len(self._runs), "run")
        title = f"“{one_line(search, 30)}” in {len(runs)} of {total}" if search else total
        self._list.border_title = Text(title)


def _holds(run: Run, search: str) -> bool:
    text = f"{run.name} {run.format} {run.metric} {run.path} {run.run_id}".casefold()
    return all(word in text for word in search.casefold().split())
