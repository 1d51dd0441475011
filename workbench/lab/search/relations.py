"""Given a step at which the score jumps, find what the jump needs and what can replace it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from workbench.lab.search.answer import Relation
from workbench.lab.search.cuts import Link
from workbench.lab.search.graph import NOTHING, Graph
from workbench.lab.search.judge import Judge
from workbench.lab.search.ledger import Ledger, Subset

_Outcome = Literal["holds", "vanishes", "fails"]

_HOLDS = 1 / 3  # of the jump
_TRIED_IN_EVERY_WAY = 3  # up to this many components, the cuts are all the subsets there are


class Suspect(NamedTuple):
    members: Subset
    relation: Relation
    without: Subset  # the variant that lacks it
    partners: Subset = NOTHING


class Examiner:
    def __init__(self, ledger: Ledger, graph: Graph, judge: Judge) -> None:
        self._ledger = ledger
        self._graph = graph
        self._judge = judge

    def examine(self, link: Link) -> Suspect:
        unit, everything = link.added, self._graph.everything
        bar = _HOLDS * min(self._judge.step(*link), self._judge.gain)

        def effect(context: Subset) -> _Outcome:
            if not (self._ledger.runs(context | unit) and self._ledger.runs(context)):
                return "fails"
            return "vanishes" if self._judge.falls_short(context, context | unit, bar) else "holds"

        def approach(goal: Subset) -> tuple[Subset, Subset]:
            # A jump that was only luck would seem to vanish wherever it was looked for.
            if effect(goal) == "vanishes" and not self._judge.confirms(*link):
                return goal, NOTHING
            return self._approach(link.lower, goal, effect)

        most = everything - self._graph.with_users(unit)
        if not self._ledger.runs(most) or self._judge.falls_short(most, everything, bar):
            _, spoilers = approach(most)
            if spoilers:
                members = unit | self._graph.roots(spoilers)
                return Suspect(members, "redundant", self.strip(everything, members, link.lower))

        least, enablers = approach(self._graph.with_needs(unit) - unit)
        members = unit
        if enablers and self._judge.falls_short(NOTHING, least, bar):
            members |= self._graph.tips(enablers)
        relation: Relation = "together" if len(members) > 1 else "depends" if least else "alone"
        if len(unit) > _TRIED_IN_EVERY_WAY:
            relation = "group"
        without = self.strip(everything, members, link.lower)
        return Suspect(members, relation, without, least - members)

    def strip(self, variant: Subset, members: Subset, start: Subset = NOTHING) -> Subset:
        """As much of the variant as runs without the members, built up from `start` if need be."""
        goal = variant - self._graph.with_users(members)
        if self._ledger.runs(goal):
            return goal
        start = start & goal if self._ledger.runs(start & goal) else NOTHING
        runs = self._ledger.runs
        return self._approach(start, goal, lambda each: "holds" if runs(each) else "fails")[0]

    def _approach(
        self, start: Subset, goal: Subset, test: Callable[[Subset], _Outcome]
    ) -> tuple[Subset, Subset]:
        """Move from start towards a subset or superset of it, in halves, while the test holds.

        Returns the variant reached, and the components whose move made the effect vanish.
        """
        growing = start <= goal
        reached = start
        blocked: dict[int, _Outcome] = {}

        def move(chunk: list[int]) -> None:
            nonlocal reached
            if growing:
                variant = reached | self._graph.with_needs(chunk)
            else:
                variant = reached - self._graph.with_users(chunk)
            if variant == reached:
                return
            outcome = test(variant)
            if outcome == "holds":
                reached = variant
            elif len(chunk) == 1:
                blocked[chunk[0]] = outcome
            else:
                move(chunk[: len(chunk) // 2])
                move(chunk[len(chunk) // 2 :])

        # A move that failed may work once others are made. Users go in last and come out first.
        while reached != goal:
            before = reached
            move(sorted(reached ^ goal, reverse=not growing))
            if reached == before:
                break
        return reached, frozenset(c for c in reached ^ goal if blocked.get(c) == "vanishes")
