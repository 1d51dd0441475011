"""What each of the lab's keys asks, given where the analyst is."""

import math
import re
from collections.abc import Sequence

from workbench.errors import LabError
from workbench.tui.dialogs.prompt import Prompt
from workbench.tui.lab import questions
from workbench.tui.lab.link import LabLink
from workbench.tui.lab.sitting import Question
from workbench.tui.panes.detail import DetailPane
from workbench.tui.reading import Place
from workbench.tui.work import reporting, tell


class LabActions:
    """An ablation is answered in the diff; the other answers need the room of the Lab tab."""

    def __init__(self, link: LabLink, detail: DetailPane) -> None:
        self._link = link
        self._detail = detail
        self._triage = link.triage

    async def measure(self) -> None:
        if node := self._triage.current:
            await self._ask_in_lab(questions.measure(self._triage.view, node.node_id))

    async def explain(self) -> None:
        if node := self._triage.current:
            await self._ask_in_lab(questions.explain(self._triage.view, node.node_id))

    async def settle(self) -> None:
        view, node = self._triage.view, self._triage.current
        leads = (lead for lead in view.leads if node and node.node_id in lead.node_ids)
        if node and (lead := next(leads, None)):
            await self._ask_in_lab(questions.settle(view, lead, node))
        else:
            tell(self._link, "This node is in no lead. e explains any node.")

    async def ablate(self) -> None:
        if (node := self._triage.current) and (place := self._place(may_be_removed=True)):
            await self._link.ask(questions.ablate(self._triage.view, node.node_id, place))

    async def sweep(self) -> None:
        if (node := self._triage.current) and (place := self._place()):
            await self._ask_in_lab(questions.sweep(self._triage.view, node.node_id, place))

    async def sweep_over(self) -> None:
        view, node = self._triage.view, self._triage.current
        if node is None or (place := self._place()) is None:
            return

        async def ask(text: str | None) -> None:
            if text:
                with reporting(self._link, "sweep"):
                    question = questions.sweep(view, node.node_id, place, *_read_values(text))
                    await self._ask_in_lab(question)

        hint = "Such as 10, 14, 20; #2 picks the line's second number"
        await self._link.app.push_screen(Prompt("Values to sweep", placeholder=hint), ask)

    async def _ask_in_lab(self, question: Question) -> None:
        self._detail.turn_to(self._detail.lab)
        await self._link.ask(question)

    def _place(self, may_be_removed: bool = False) -> Place | None:
        detail = self._detail
        if detail.reading is None:  # the diff on show is still another node's
            tell(self._link, "The node has not been read yet.")
        elif (place := detail.diff.place) is None:
            detail.turn_to(detail.diff)
            tell(self._link, "Put the diff's cursor on a line of code first: 4, then j and k.")
        elif place.side == "old" and detail.reading.compared:
            tell(self._link, "That line is in the pinned node, not in this one.")
        elif place.side == "old" and not may_be_removed:
            tell(self._link, "That line was removed, so it has no number to sweep.")
        else:
            return place
        return None


def _read_values(text: str) -> tuple[Sequence[float], int | None]:
    words = text.replace(",", " ").split()
    picks = [word for word in words if re.fullmatch(r"#[1-9]\d{0,3}", word)][:1]
    try:
        values = [float(word) for word in words if word not in picks]
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)):
        raise LabError(f"“{text}” is not a list of numbers such as 1, 2.5, 3.")
    return values, int(picks[0][1:]) if picks else None
