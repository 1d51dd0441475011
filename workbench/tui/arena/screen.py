"""The arena's screen: what is running, and a page for each rung's rows."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.screen import Screen
from textual.widgets import Static

from workbench.arena import request
from workbench.case import Case
from workbench.errors import WorkbenchError
from workbench.model import Run
from workbench.tui.arena.episodes import EpisodesPane
from workbench.tui.arena.header import ArenaHeader
from workbench.tui.arena.pages import agents, contest, curves, targets
from workbench.tui.arena.pane import Sheet
from workbench.tui.arena.plan import Plan, plan_behind
from workbench.tui.arena.setup import set_up, set_up_new
from workbench.tui.arena.source import Source
from workbench.tui.arena.watch import Watch
from workbench.tui.dialogs.dialog import Dialog
from workbench.tui.dialogs.help import Help
from workbench.tui.keys import bind
from workbench.tui.widgets.document import Document, fact_lines
from workbench.tui.widgets.key_bar import KeyBar
from workbench.tui.widgets.rows import RowList
from workbench.tui.work import complain, in_background, reporting, tell

Target = tuple[str, str]  # a run id and a node id

_POLL_SECONDS = 0.25
_PAGES = {
    "Curves": "the curves, with their intervals",
    "Rounds": "each generation's test and flags, and the arena's notes",
    "Episodes": "each episode's dialogue beside the truth",
    "Organisms": "the organisms and their gates",
    "Trained": "the trained agents",
    "White box": "the references beside the evolved Auditor",
    "Arms": "the confusion matrix, and who benefits",
    "Cost": "detection against spend",
    "Cross-play": "the generations against each other",
}
_SHORT = {"Organisms": "Gates", "White box": "White", "Cross-play": "Cross"}
_ALL_TABS_WIDTH = 98


def arena_screen(app: App[Any], case: Case) -> "ArenaScreen":
    """One for the app, so that it goes on watching while a diff is read."""
    if not app.is_screen_installed("arena"):
        app.install_screen(ArenaScreen(case), "arena")
    return app.get_screen("arena", ArenaScreen)


def open_arena(app: App[Any], case: Case, run: Run, jump: Callable[[Target | None], None]) -> None:
    """On this run if it is an arena's; else on the last one shown, or the case's, or a new one."""
    screen = arena_screen(app, case)
    arenas = [each for each in (run, *reversed(case.runs())) if each.format == "arena"]

    def agreed(plan: Plan | None) -> None:
        if plan:
            screen.follow(plan.folder, plan)
            app.push_screen(screen, jump)

    if arenas and (arenas[0] is run or screen.folder is None):
        screen.follow(Path(arenas[0].path))
    if screen.folder:
        app.push_screen(screen, jump)
    else:
        set_up_new(app, agreed)


class ArenaScreen(Screen[Target | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            bind(str(n), f"page({n - 1})", f"arena.page-{n}", f"Show {about}")
            for n, about in enumerate(_PAGES.values(), 1)
        ),
        bind("l,right", "turn(1)", "arena.next-page", "Next page"),
        bind("h,left", "turn(-1)", "arena.previous-page", "Previous page"),
        bind("enter", "open", "arena.open", "Open this generation's diff, or this organism"),
        bind("n", "new", "arena.new", "Set up new rounds", "new"),
        bind("p", "ask('pause')", "arena.pause", "Pause after the step under way", "pause"),
        bind("c", "go_on", "arena.go-on", "Go on after a pause or a stop", "go on"),
        bind("x", "ask('stop')", "arena.stop", "Stop; what is done is kept", "stop"),
        bind("question_mark", "help", "arena.help", "Help", "help"),
        bind("escape,q,A", "dismiss", "arena.close", "To the triage; the rounds go on", "triage"),
    ]
    DEFAULT_CSS = """
    ArenaScreen {
        #tabs { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
        Sheet, EpisodesPane { height: 1fr; }
    }
    """

    def __init__(self, case: Case) -> None:
        super().__init__()
        self._case = case
        self.folder: Path | None = None
        self.source: Source | None = None
        self._watch: Watch | None = None
        self._plan: Plan | None = None
        self._asked: object = None  # the snapshot that was last asked for
        self._header, self._tabs = ArenaHeader(), Static(id="tabs")
        self._pages: list[Sheet | EpisodesPane] = [
            *map(Sheet, (curves.curves, agents.rounds)),
            EpisodesPane(),
            *map(Sheet, (targets.organisms, agents.trained, agents.white_box, targets.arms)),
            *map(Sheet, (contest.cost, contest.cross_play)),
        ]
        self._page = 0

    def compose(self) -> ComposeResult:
        yield from (self._header, self._tabs, *self._pages)
        yield KeyBar()

    def on_mount(self) -> None:
        self.action_page(0)
        self.set_interval(_POLL_SECONDS, self._poll)
        self._poll()

    def on_resize(self) -> None:
        self._label()

    def on_unmount(self) -> None:
        if self._watch:
            self._watch.close()

    def follow(self, folder: Path, plan: Plan | None = None) -> None:
        """With a `plan`, launch it there."""
        if folder == self.folder and not plan:
            return
        if self._watch:
            self._watch.close()
        self.folder, self._plan, self._asked = folder, plan, None
        runs = Source(self._case, folder).runs
        loaded = self._case.loaded_at(runs[0].run_id) if runs else 0
        self._watch = Watch(self._case, folder, plan, loaded)
        self._watch.start()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        state = self._watch.state if self._watch else "idle"
        if action == "ask":
            return state == "running" or (state, parameters) == ("paused", ("stop",))
        return action != "go_on" or state != "running"

    def action_page(self, number: int) -> None:
        self._page, page = number, self._pages[number]
        for each in self._pages:
            each.display = each is page
        self.set_focus(page if isinstance(page, Sheet) else page.listing)
        self._label()
        if self.source:
            page.show(self.source)

    def action_turn(self, step: int) -> None:
        self.action_page((self._page + step) % len(self._pages))

    async def action_open(self) -> None:
        match self._pages[self._page].chosen:
            case (str(run_id), str(node_id)) if self.is_active:
                self.dismiss((run_id, node_id))
            case Mapping() as facts:
                await self.app.push_screen(Dialog(Document([*fact_lines(facts)]), "Organism"))

    def action_new(self) -> None:
        set_up_new(self.app, self._launch)

    def action_ask(self, wish: Literal["pause", "go", "stop"]) -> None:
        with reporting(self, "reach the arena"):
            if not (self.folder and request(self.folder, wish)):
                tell(self, "No rounds are running there just now.")
            elif wish != "go":
                tell(self, f"It will {wish} after the step under way.")

    def action_go_on(self) -> None:
        if self._watch and self._watch.state == "paused":
            self.action_ask("go")
        elif self._plan:
            set_up(self.app, self._launch, self._plan)
        elif self.source and self.source.runs:
            set_up(self.app, self._launch, plan_behind(self.source.runs[0]))

    async def action_help(self) -> None:
        sections = {"In the arena": self.BINDINGS, "In the episodes": EpisodesPane.BINDINGS}
        await self.app.push_screen(Help({**sections, "In any list or text": RowList.BINDINGS}))

    def _label(self) -> None:
        is_narrow = self.app.size.width < _ALL_TABS_WIDTH
        tabs = (
            Text.assemble((f"{n + 1} ", "accent"), (name, "here" if n == self._page else "muted"))
            for n, name in enumerate(_SHORT.get(p, p) if is_narrow else p for p in _PAGES)
        )
        self._tabs.update(Text(" " if is_narrow else "  ").join(tabs))

    def _launch(self, plan: Plan | None) -> None:
        if plan:
            self.follow(plan.folder, plan)

    def _poll(self) -> None:
        if not (self._watch and self.folder):
            return
        while self._watch.failures:
            complain(self.app.screen, "run the rounds", self._watch.failures.pop(0))
        if self._header.show_state(self.folder, self._watch.state, self._watch.step):
            self.refresh_bindings()
        try:
            snapshot = self._case.snapshot() if self._case.exists() else False
        except (WorkbenchError, OSError):  # the triage, or the next load, tells it
            return
        is_reading = any(worker.node is self and worker.is_running for worker in self.workers)
        if self.is_current and snapshot is not self._asked and not is_reading:
            self._asked = snapshot
            in_background(self, "read the arena", partial(self._read, self.folder), self._show)

    def _read(self, folder: Path) -> tuple[Source, Text]:
        source = Source(self._case, folder)
        return source, ArenaHeader.summary(source)

    def _show(self, read: tuple[Source, Text]) -> None:
        self.source, summary = read
        self._header.show_arena(self.source, summary)
        self._pages[self._page].show(self.source)
