"""The app: it sets the theme and composes the screens."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from textual.app import App, SystemCommand
from textual.screen import Screen

from workbench.case import Case
from workbench.errors import WorkbenchError
from workbench.loading import Loaded
from workbench.readers import Progress
from workbench.tui import theme
from workbench.tui.keys import spelled
from workbench.tui.loading_screen import LoadingScreen
from workbench.tui.triage import Triage
from workbench.tui.triage_screen import TriageScreen


def run_app(
    case: Case, load: Callable[[Progress], Loaded] | None = None, following: bool = False
) -> None:
    """Show `case` until the analyst quits. `load` runs first, and its error is raised here.

    Later loads always show up. `following` says in the banner that the caller is making them.
    """
    app = Workbench(case, load, following)
    failure = app.run()
    if failure is not None:
        raise failure
    if app.return_code:  # Textual has printed the traceback
        raise SystemExit(app.return_code)


class Workbench(App[WorkbenchError | None]):
    TITLE = "workbench"
    CSS_PATH = "app.tcss"

    def __init__(
        self, case: Case, load: Callable[[Progress], Loaded] | None = None, following: bool = False
    ) -> None:
        # With ANSI colours, Textual drops colour under NO_COLOR; otherwise it paints greys.
        super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        self._case = case
        self._load = load
        self._following = following
        self.register_theme(theme.DARK)
        self.register_theme(theme.LIGHT)
        self.console.push_theme(theme.styles(theme.DARK, self.no_color))

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, lambda _: self._restyle(), immediate=True)
        self.theme = theme.preferred(os.environ, self.available_themes, self.no_color)
        self._restyle()
        self.push_screen(LoadingScreen(self._case, self._load), self._loaded)

    def _loaded(self, outcome: Triage | WorkbenchError | None) -> None:
        if isinstance(outcome, Triage):
            self.push_screen(TriageScreen(outcome, self._following))
        else:
            self.exit(outcome)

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
