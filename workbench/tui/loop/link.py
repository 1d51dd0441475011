"""Joins the loops to the screen: the dialog, the jump to a new run, and how each loop ended."""

from __future__ import annotations

import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from textual.widget import Widget

from workbench.tui.case_link import CaseLink
from workbench.tui.dialogs.prompt import Prompt
from workbench.tui.loop.dialog import Choice, LoopDialog
from workbench.tui.triage import Triage
from workbench.tui.work import complain, in_background, notice, reporting, tell

if TYPE_CHECKING:  # the loop brings in the whole lab, so it waits for its key
    from workbench.tui.loop.offer import Offer
    from workbench.tui.loop.watch import Watch

_POLL_SECONDS = 0.25


class LoopLink(Widget):
    DEFAULT_CSS = "LoopLink { display: none; }"

    def __init__(self, triage: Triage, link: CaseLink) -> None:
        super().__init__()
        self._triage, self._link = triage, link
        self._watches: dict[tuple[Path, str], Watch] = {}
        self._awaited: Watch | None = None  # whose run to go to, once it is there

    def on_mount(self) -> None:
        self.set_interval(_POLL_SECONDS, self._poll)

    def on_unmount(self) -> None:
        for watch in self._watches.values():
            watch.close()

    def offer(self) -> None:
        from workbench.tui.loop.offer import offer_for

        triage = self._triage
        planned = partial(offer_for, triage.case, triage.view.run, triage.current)
        in_background(self, "plan a loop", planned, self._show)

    def _show(self, offer: Offer) -> None:
        if offer.running and (offer.repo, offer.branch) not in self._watches:
            self._watch(offer)
        if self.screen.is_active:
            self._ask(offer)

    def _ask(self, offer: Offer) -> None:
        dialog = LoopDialog(offer.command, offer.about, offer.running)
        self.app.push_screen(dialog, partial(self._chosen, offer))

    def _chosen(self, offer: Offer, choice: Choice | None) -> None:
        from workbench.loop import request_stop

        if choice == "edit":
            prompt = Prompt("Options of workbench loop", shlex.join(offer.options))
            self.app.push_screen(prompt, partial(self._edited, offer))
        elif choice and offer.running:
            with reporting(self, "stop the loop"):
                request_stop(offer.repo, offer.branch)
                tell(self, "Stopping the loop.")
        elif choice and (offer.repo, offer.branch) in self._watches:
            tell(self, f"A loop is already running on {offer.branch}.")
        elif choice:
            self._awaited = self._watch(offer)
            tell(self, "Starting the loop. Its run opens once the baseline has a score.")

    def _edited(self, offer: Offer, text: str | None) -> None:
        try:
            offer = offer if text is None else replace(offer, options=shlex.split(text))
        except ValueError:
            tell(self, "A quote is not closed, so the options are as they were.")
        self._ask(offer)

    def _watch(self, offer: Offer) -> Watch:
        from workbench.tui.loop.watch import Watch

        options = None if offer.running else offer.options
        watch = Watch(self._triage.case, offer.repo, offer.branch, offer.setup, options)
        self._watches[offer.repo, offer.branch] = watch
        watch.start()
        return watch

    def _poll(self) -> None:
        ended = {key: watch for key, watch in self._watches.items() if not watch.is_alive()}
        if self._awaited and self._awaited.run_id:
            self._link.go_to(self._awaited.run_id)
            self._awaited = None
        for (repo, branch), watch in ended.items():
            del self._watches[repo, branch]
            if watch.failure:
                complain(self, "run the loop", watch.failure)
            else:
                notice(self, f"The loop on {branch} has ended", watch.outcome, "information")
