"""The app: it sets the theme, shows a load under way, and opens the triage screen."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from rich.text import Text
from textual.app import App, ComposeResult, SystemCommand
from textual.binding import BindingType
from textual.screen import Screen
from textual.widgets import Static

from workbench._util.text import one_line
from workbench.case import Case
from workbench.errors import WorkbenchError
from workbench.tui import take_turns_quickly, theme
from workbench.tui.keys import KeyBar, bind, spelled
from workbench.tui.run_view import RunView, read_opening, unflagged, with_first_leads
from workbench.tui.triage import Triage
from workbench.tui.triage_screen import TriageScreen

_SPINNER = "◐◓◑◒"
_STEPS_SHOWN = 5


class _Abandoned(BaseException):
    """Stops a load. Not an Exception, so no reader takes it for a damaged file and carries on."""


class LoadWatcher:
    """Takes a load's progress as fast as it comes. Screens read it at their own pace."""

    def __init__(self) -> None:
        self.steps = ["Opening the case"]
        self.latest: Preview | None = None  # of the first run that was read
        self.is_abandoned = False

    def __call__(self, step: str) -> None:
        if self.is_abandoned:
            raise _Abandoned
        self.steps = [*self.steps, step][-_STEPS_SHOWN:]

    def preview(self, preview: Preview) -> None:
        # The leads of a run's start stay until the whole run has some.
        follows = self.latest is None or (
            self.latest.run.run_id == preview.run.run_id and preview.flagged
        )
        if follows and preview.run.is_search:  # transcripts are shown all together, once stored
            self.latest = preview


class LoadingScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("q,escape", "app.quit", "loading.quit", "Stop loading", "stop and quit"),
        bind("ctrl+c", "app.quit", "loading.interrupt", "Stop loading"),
    ]

    def __init__(self, watcher: LoadWatcher) -> None:
        super().__init__()
        self._watcher = watcher
        self._started = time.monotonic()

    def compose(self) -> ComposeResult:
        yield Static(id="progress")
        yield KeyBar()

    def on_mount(self) -> None:
        self._draw()
        self.set_interval(0.12, self._draw)

    def _draw(self) -> None:
        elapsed = time.monotonic() - self._started
        *past, current = (one_line(step, 200) for step in self._watcher.steps)
        text = Text.assemble(("workbench", "heading"), (f"  {elapsed:.0f} s\n\n", "muted"))
        for step in past:
            text.append(f"  {step}\n", "muted")
        text.append(f"{_SPINNER[int(elapsed * 8) % len(_SPINNER)]} ", "accent").append(current)
        for progress in self.query(Static).filter("#progress"):
            progress.update(text)


if TYPE_CHECKING:
    from workbench.loading import Loaded
    from workbench.loading.previews import Preview
    from workbench.readers import Progress

    Loader = Callable[[Progress], Loaded]

_LOOK_EVERY_SECONDS = 0.7


def run_app(case: Case, load: Loader | None = None, following: bool = False) -> None:
    """Show `case` until the analyst quits. `load` runs first, and its error is raised here.

    Later loads always show up. `following` says in the banner that the caller is making them.
    """
    run_until_quit(Workbench(case, load, following))


def run_until_quit(app: Workbench) -> None:
    take_turns_quickly()
    failure = app.run()
    if failure is not None:
        raise failure
    if app.return_code:  # Textual has printed the traceback
        raise SystemExit(app.return_code)


class Workbench(App[WorkbenchError | None]):
    TITLE = "workbench"
    CSS_PATH = "app.tcss"

    def __init__(
        self,
        case: Case,
        load: Loader | None = None,
        following: bool = False,
        opening: RunView | None = None,  # for a caller that has read the first screen's run
    ) -> None:
        # With ANSI colours, Textual drops colour under NO_COLOR; otherwise it paints greys.
        super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        self._case = case
        self._load = load
        self._following, self._opening = following, opening
        self._main: TriageScreen | None = None
        self.register_theme(theme.DARK)
        self.register_theme(theme.LIGHT)
        self.theme = theme.preferred(os.environ, self.available_themes, self.no_color)
        self.stylesheet.set_variables(self.get_css_variables())
        self._first_theme: str | None = self.theme
        self.console.push_theme(theme.styles(self.current_theme, self.no_color))

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, lambda _: self._restyle(), immediate=True)
        self.run_worker(self._open(), name="open")

    def refresh_css(self, animate: bool = True) -> None:
        """Setting the first theme asks for this, but every style sheet is parsed with that one."""
        if self.theme != self._first_theme:
            self._first_theme = None
            super().refresh_css(animate)

    async def _open(self) -> None:
        try:
            run_ids = await self._follow_load(self._load) if self._load else ()
            first = next(iter(run_ids), None)
            if self._main is None:
                read = partial(asyncio.to_thread, read_opening, self._case, first)
                await self._show(self._opening or await read())
                return
            self._main.triage.set_load_step("")
            if first and self._main.triage.view.run.run_id not in run_ids:
                self._main.link.go_to(first)
            else:
                self._main.link.read_again()
        except WorkbenchError as error:
            self.exit(error)

    async def _follow_load(self, load: Loader) -> Sequence[str]:
        """If it takes a while, show the case as it was, or else the first run as far as it got."""
        watcher = LoadWatcher()
        await self.push_screen(LoadingScreen(watcher))
        loading = asyncio.ensure_future(asyncio.to_thread(load, watcher))
        has_earlier, shown = self._case.exists(), None
        try:
            while not (await asyncio.wait([loading], timeout=_LOOK_EVERY_SECONDS))[0]:
                if has_earlier and self._main is None:
                    await self._show(await asyncio.to_thread(read_opening, self._case, None))
                elif not has_earlier and (preview := watcher.latest) and preview is not shown:
                    await self._show_preview(shown := preview)
                if self._main is not None:
                    self._main.triage.set_load_step(watcher.steps[-1])
            return loading.result().run_ids
        finally:
            watcher.is_abandoned = True  # quitting cancels this worker, but not its thread
            loading.cancel()

    async def _show_preview(self, preview: Preview) -> None:
        view = self._main.triage.view if self._main else None
        if view is None or view.run is not preview.run:
            view = await asyncio.to_thread(unflagged, preview.run)
        if self._main is None:
            await self._show(with_first_leads(view, preview))
        else:
            self._main.triage.show(with_first_leads(view, preview))

    async def _show(self, view: RunView) -> None:
        self._main = TriageScreen(Triage(self._case, view), self._following)
        self._main.fit(self.size)
        if isinstance(self.screen, LoadingScreen):
            await self.switch_screen(self._main)
        else:
            await self.push_screen(self._main)
        if not view.run.is_search:
            await self._main.action_transcripts()

    def _restyle(self) -> None:
        self.console.pop_theme()
        self.console.push_theme(theme.styles(self.current_theme, self.no_color))
        for screen in self.screen_stack:
            screen.query("*").refresh()

    def action_toggle_dark(self) -> None:
        if not self.no_color:
            self.theme = (theme.LIGHT if self.current_theme.dark else theme.DARK).name

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """The palette offers whatever a key would do now. No archive text enters it."""
        offered = {active.binding.id: active for active in screen.active_bindings.values()}
        for node, binding, *_ in offered.values():
            if binding.id and binding.tooltip and not binding.id.startswith("move."):
                run = partial(self.run_action, binding.action, node)
                yield SystemCommand(binding.tooltip, f"Key: {spelled(binding)[0]}", run)
        yield SystemCommand("Choose a theme", "Any of Textual's", self.search_themes)
