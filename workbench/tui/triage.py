"""Where the analyst is in a run. Panes read it, change it and follow it; it draws nothing."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Event
from typing import TYPE_CHECKING, Literal

from workbench.case import Case
from workbench.case.noise import NoiseAudit
from workbench.model import Judgement, Lead, Node, Verdict
from workbench.model.trials import Audit, Report
from workbench.review import opinions
from workbench.tui.filters import Term, by_facet, shown_text_pattern
from workbench.tui.node_view import LabResults
from workbench.tui.run_view import RunView

if TYPE_CHECKING:
    from workbench.flags.ranker import Ranking
    from workbench.lab import Design, Lab, Pace

Topic = Literal[
    "listing", "ranking", "current", "verdicts", "reload", "reports", "opinions", "audit", "load"
]
ListName = Literal["leads", "lineage", "time"]
Target = tuple[str, str | None]  # a run, and a node in it


@dataclass(frozen=True)
class TextSearch:
    text: str
    node_ids: Set[str]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return shown_text_pattern([self.text])


@dataclass(frozen=True)
class LabQuestion:
    title: str
    ask: Callable[[Lab, Design], Report]


@dataclass(eq=False)
class PendingQuestion:
    run_id: str
    node_id: str  # where the analyst was, which need not be the node that is run
    title: str
    work: Callable[[Pace], Report | Audit]
    cancel: Event = field(default_factory=Event)
    progress: tuple[int, int, str] = (0, 0, "rebuilding the node")
    outcome: Report | Audit | str | None = None  # a string says what went wrong


class Triage:
    def __init__(self, case: Case, view: RunView) -> None:
        self.case = case
        self.view = view
        self.verdicts = case.journal.verdicts(view.run.run_id)
        self.measured = LabResults.of(case, view.run.run_id)
        self.opinions = opinions(case, view.run.run_id)
        self.asked: list[PendingQuestion] = []  # of any run, oldest first
        self.provisional: Audit | None = None  # the answer so far of an audit that is running
        self.current: Node | None = None
        self.pinned: Node | None = None  # what the current node is compared with
        self.order: ListName = "leads"  # the list that "the next node" is taken from
        self.terms: Set[Term] = frozenset()
        self.search: TextSearch | None = None
        self.with_low = False
        self.listed: Set[str] | None = None  # None: every node
        self.leads: list[Lead] = []  # those listed, each with only its listed nodes
        self.audit: NoiseAudit | None = None  # None until it has been worked out
        self.load_step = ""  # how far the load that opened the app has come, until it ends
        self._places: dict[str, int] = {}  # by a lead's first node; empty in the rules' order
        self._queues: dict[ListName, tuple[list[str], dict[str, int]]] = {}
        self._followers: defaultdict[Topic, list[Callable[[], object]]] = defaultdict(list)
        self._relist()
        self.current = self._opening_node()

    def follow(self, follower: Callable[[], object], *events: Topic) -> None:
        """Call `follower` now and on each event: at once, so that the next key sees its work."""
        for event in events:
            self._followers[event].append(follower)
        follower()

    def show(self, view: RunView, node_id: str | None = None) -> None:
        """Turn to another run, or to a newer load of this one."""
        self.verdicts = self.case.journal.verdicts(view.run.run_id)
        self.measured = LabResults.of(self.case, view.run.run_id)
        self.opinions = opinions(self.case, view.run.run_id)
        nodes = view.run.by_id
        here = None
        if view.run.run_id == self.view.run.run_id:
            here = self.current.node_id if self.current else None
            self.pinned = self.pinned and nodes.get(self.pinned.node_id)
        else:
            self.pinned, self.search, self.terms, self.order = None, None, frozenset(), "leads"
            self.audit, self._places = None, {}
        self.view = view
        self._relist()
        self.current = nodes.get(node_id or here or "") or self._opening_node()
        stays = self.current is not None and self.current.node_id == here
        self._announce("listing", "reload" if stays else "current", "verdicts")

    def select(self, node_id: str) -> None:
        node = self.view.run.by_id.get(node_id)
        if node is not None and node is not self.current:
            self.current = node
            self._announce("current")

    def pin(self, node: Node | None) -> None:
        self.pinned = node
        self._announce("current")

    def narrow(self, terms: Set[Term], search: TextSearch | None) -> None:
        self.terms, self.search = terms, search
        self._relist()
        if self.listed and not (self.current and self.current.node_id in self.listed):
            self.current = self.view.run.by_id[self.queue()[0]]
        self._announce("listing", "current")

    def toggle_low(self) -> None:
        self.with_low = not self.with_low
        self._relist()
        self._announce("listing")

    def reorder(self, ranking: Ranking, from_the_top: bool) -> bool:
        """Unless `from_the_top`, the current lead and those before it stay where they are.

        False if the rules' order stands, so that the leads were not listed again.
        """
        if not (ranking.reasons or self._places):
            return False
        before, here = self._ordered(), self.current.node_id if self.current else None
        read = next((at for at, lead in enumerate(before, 1) if here in lead.node_ids), 0)
        leads = [*before[: 0 if from_the_top else read], *ranking.leads]
        firsts = list(dict.fromkeys(lead.node_ids[0] for lead in leads))
        is_plain = firsts == [lead.node_ids[0] for lead in self.view.leads]
        self._places = {} if is_plain else {node_id: at for at, node_id in enumerate(firsts)}
        self._list_leads()
        self._announce("ranking")
        return True

    def set_load_step(self, step: str) -> None:
        self.load_step = step
        self._announce("load")

    @property
    def answer(self) -> Audit | None:
        """Whether this run's gain is real, as far as an audit has found."""
        is_here = self.provisional and self.provisional.run_id == self.view.run.run_id
        return self.provisional if is_here else self.measured.audit

    def set_provisional(self, audit: Audit | None) -> None:
        self.provisional = audit
        self.reread_reports(asked=True)

    def set_audit(self, audit: NoiseAudit) -> None:
        self.audit = audit
        self._announce("audit")

    def queue(self, order: ListName | None = None) -> list[str]:
        """The listed nodes, in the order being worked through."""
        return self._queue(order or self.order)[0]

    def onward(self, step: int, order: ListName | None = None, wrap: bool = False) -> Iterator[str]:
        """The queue after (1) or before (-1) the current node; all of it, from outside."""
        queue, places = self._queue(order or self.order)
        at = places.get(self.current.node_id) if self.current else None
        if at is None:
            return iter(queue) if step > 0 else reversed(queue)
        count = len(queue) if wrap else len(queue) - at - 1 if step > 0 else at
        return (queue[(at + step * moves) % len(queue)] for moves in range(1, count + 1))

    def terms_of(self, node: Node) -> set[Term]:
        """All that a filter can ask of a node."""
        terms = {
            Term("status", node.status),
            Term("verdict", self.judgement(node.node_id) or "none"),
        }
        for flag in self.view.flags.get(node.node_id, ()):
            terms |= {Term("severity", flag.severity), Term("rule", flag.rule)}
        return terms

    def judgement(self, node_id: str) -> Judgement | None:
        return self.verdicts[node_id].verdict if node_id in self.verdicts else None

    def judge(self, node: Node, verdict: Judgement) -> bool:
        """Record a verdict and move to the next node without one. False if there is none."""
        waiting = (n for n in self.onward(1, wrap=True) if n != node.node_id)
        following = next((n for n in waiting if not self.judgement(n)), None)
        self.case.journal.record(self.view.run.run_id, node.node_id, verdict, None)
        self.reread_verdicts()
        if following is not None:
            self.select(following)
        return following is not None

    def annotate(self, run_id: str, node_id: str, note: str) -> None:
        self.case.journal.record(run_id, node_id, None, note)
        self.reread_verdicts()

    def undo(self) -> Verdict | None:
        undone = self.case.undo()
        self.reread_verdicts()
        return undone

    def reread_verdicts(self) -> None:
        verdicts = self.case.journal.verdicts(self.view.run.run_id)
        if verdicts == self.verdicts:
            return
        self.verdicts = verdicts
        if any(term.facet == "verdict" for term in self.terms):
            self._relist()
            self._announce("listing")
        self._announce("verdicts")

    def asked_here(self) -> list[PendingQuestion]:
        here = (self.view.run.run_id, self.current.node_id if self.current else None)
        return [asked for asked in self.asked if (asked.run_id, asked.node_id) == here]

    def reread_reports(self, asked: bool = False) -> None:
        """`asked` says that the questions put to the lab have changed too."""
        measured = LabResults.of(self.case, self.view.run.run_id)
        if asked or measured != self.measured:
            self.measured = measured
            self._announce("reports")

    def reread_opinions(self) -> None:
        if (given := opinions(self.case, self.view.run.run_id)) != self.opinions:
            self.opinions = given
            self._announce("opinions")

    def _queue(self, order: ListName) -> tuple[list[str], dict[str, int]]:
        """With each node's place in it."""
        if order not in self._queues:
            node_ids: Iterable[str] = (branch.node.node_id for branch in self.view.tree)
            if order == "leads" and self.leads:
                node_ids = dict.fromkeys(node for lead in self.leads for node in lead.node_ids)
            elif order == "time":
                node_ids = self.view.run.by_id
            queue = [node for node in node_ids if self.listed is None or node in self.listed]
            self._queues[order] = queue, dict(zip(queue, range(len(queue)), strict=True))
        return self._queues[order]

    def _relist(self) -> None:
        self._queues = {}
        groups, listed = by_facet(self.terms), None
        if groups:
            nodes = self.view.run.nodes
            listed = {n.node_id for n in nodes if not any(map(self.terms_of(n).isdisjoint, groups))}
        if self.search:
            found = self.view.run.by_id.keys() & self.search.node_ids
            listed = found if listed is None else listed & found
        self.listed = listed
        self._list_leads()

    def _list_leads(self) -> None:
        self._queues.pop("leads", None)
        asked = Term("severity", "low") in self.terms or any(t.facet == "rule" for t in self.terms)
        known = self.view.run.by_id if self.listed is None else self.listed
        self.leads = [
            replace(lead, node_ids=node_ids)
            for lead in self._ordered()
            if self.with_low or asked or lead.severity != "low"
            if (node_ids := tuple(node for node in lead.node_ids if node in known))
        ]

    def _ordered(self) -> list[Lead]:
        """A lead that a load has brought since the last ranking waits at the end."""
        last = len(self._places)
        return sorted(self.view.leads, key=lambda lead: self._places.get(lead.node_ids[0], last))

    def _opening_node(self) -> Node | None:
        run = self.view.run
        if not self.leads:
            return run.best or next(iter(run.nodes), None)
        queue = self.queue("leads")
        return run.by_id[next((n for n in queue if not self.judgement(n)), queue[0])]

    def _announce(self, *events: Topic) -> None:
        for follower in dict.fromkeys(f for event in events for f in self._followers[event]):
            follower()
