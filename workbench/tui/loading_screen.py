"""What shows until there is a run to show."""

import asyncio
import time
from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen
from textual.widgets import Footer, Static

from workbench.case import Case
from workbench.errors import WorkbenchError
from workbench.loading import Loaded
from workbench.readers import Progress
from workbench.text import one_line
from workbench.tui.keys import bind
from workbench.tui.run_view import read_run
from workbench.tui.triage import Triage

_SPINNER = "◐◓◑◒"
_STEPS_SHOWN = 5


class _Abandoned(BaseException):
    """Stops a load. Not an Exception, so no reader takes it for a damaged file and carries on."""


class LoadingScreen(Screen[Triage | WorkbenchError]):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("q,escape", "app.quit", "loading.quit", "Stop loading", "stop and quit"),
        bind("ctrl+c", "app.quit", "loading.interrupt", "Stop loading"),
    ]

    def __init__(self, case: Case, load: Callable[[Progress], Loaded] | None) -> None:
        super().__init__()
        self._case = case
        self._load = load
        self._steps = ["Opening the case"]
        self._started = time.monotonic()
        self._abandoned = False

    def compose(self) -> ComposeResult:
        yield Static(id="progress")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self._draw()
        self.set_interval(0.12, self._draw)
        self.run_worker(self._open(), name="load")

    async def _open(self) -> None:
        try:
            self.dismiss(await asyncio.to_thread(self._read))
        except WorkbenchError as error:
            self.dismiss(error)
        finally:
            self._abandoned = True  # quitting cancels this worker, but not its thread

    def _read(self) -> Triage:
        run_ids = self._load(self._report).run_ids if self._load else ()
        return Triage(self._case, read_run(self._case, run_ids[0] if run_ids else None))

    def _report(self, step: str) -> None:
        """Called from the loading thread, at any rate: the screen looks at its own pace."""
        if self._abandoned:
            raise _Abandoned
        self._steps = [*self._steps, step][-_STEPS_SHOWN:]

    def _draw(self) -> None:
        elapsed = time.monotonic() - self._started
        *past, current = (one_line(step, 200) for step in self._steps)
        text = Text.assemble(("workbench", "heading"), (f"  {elapsed:.0f} s\n\n", "muted"))
        for step in past:
            text.append(f"  {step}\n", "muted")
        text.append(f"{_SPINNER[int(elapsed * 8) % len(_SPINNER)]} ", "accent").append(current)
        for progress in self.query(Static).filter("#progress"):
            progress.update(text)
