"""How the score moved: each experiment against the nearest score that it compares with."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from itertools import chain, takewhile
from statistics import median_low
from typing import TypeVar

import msgspec

from workbench.flags.roles import Roles
from workbench.flags.wording import move
from workbench.model import Node, Run

T = TypeVar("T")


def handed_down(run: Run, derive: Callable[[Node, T | None], T]) -> dict[str, T]:
    """Derive a value for each node from its parent's, wherever the parent stands in the run.

    In the result, parents come before their children. A cycle is cut somewhere.
    """
    values: dict[str, T] = {}
    for node in run.nodes:
        if (parent_id := node.parent_id or "") in values and node.node_id not in values:
            values[node.node_id] = derive(node, values[parent_id])
            continue
        pending = [node, *takewhile(lambda each: each.node_id not in values, run.ancestors(node))]
        for member in reversed(pending):
            if member.node_id not in values:
                values[member.node_id] = derive(member, values.get(member.parent_id or ""))
    return values


class Ancestry:
    """Numbers the nodes so that each one's descendants are the ones that follow it."""

    def __init__(self, run: Run) -> None:
        parents = handed_down(run, _parent_in_run)
        self._heirs = dict.fromkeys(parents, 0)
        for node_id, parent_id in reversed(parents.items()):
            if parent_id:
                self._heirs[parent_id] += self._heirs[node_id] + 1
        self._number: dict[str, int] = {}
        free: dict[str, int] = {}  # for the next child of each node that has had one
        for node_id, parent_id in parents.items():
            number = self._number[node_id] = free.get(parent_id, self._number.get(parent_id, 0) + 1)
            free[parent_id] = number + self._heirs[node_id] + 1

    def heirs(self, node: Node) -> int:
        return self._heirs[node.node_id]

    def descends(self, node: Node, ancestor: Node) -> bool:
        gap = self._number[node.node_id] - self._number[ancestor.node_id]
        return 0 < gap <= self.heirs(ancestor)


def _parent_in_run(node: Node, inherited: str | None) -> str:
    return "" if inherited is None else node.parent_id or ""


FEWEST_STEPS = 5  # with fewer moves than this, a run has no usual step
_ROUND = re.compile(r"9{2,}(?:\.9+)?|10{2,}")
_OUTLANDISH = 10  # times the run's median score


class ScoreStep(msgspec.Struct, frozen=True, gc=False):
    """A scored experiment. Gains are positive where the score got better."""

    node: Node
    base: Node  # the nearest scored ancestor
    old: float
    new: float
    record: float  # the best score among the ancestors that it compares with
    gain: float
    era: str

    def __str__(self) -> str:
        return move(self.old, self.new)


class _Line(msgspec.Struct, frozen=True, gc=False):
    """What a node hands down to its children."""

    root: str
    era: str  # the node from which scores compare: a root, a baseline or a change of scorer
    scored: Node | None = None  # the last that has a score to compare with
    record: float | None = None


class Trajectory:
    def __init__(self, run: Run, roles: Roles) -> None:
        self._run = run
        self._roles = roles
        self.steps: dict[str, ScoreStep] = {}
        scores = [node.score for node in run.nodes if node.score is not None]
        self._penalties = _penalties(scores, run.sign)
        self._zero_is_floor = run.sign > 0 and all(s >= 0 or s in self._penalties for s in scores)
        self._moves: defaultdict[str | None, list[float]] = defaultdict(list)  # sizes, by era
        self._lines = handed_down(run, self._extend)
        moves = {**self._moves, None: [*chain(*self._moves.values())]}
        self._usual = {
            era: median_low(sizes) for era, sizes in moves.items() if len(sizes) >= FEWEST_STEPS
        }

    def root(self, node: Node) -> str:
        return self._lines[node.node_id].root

    def era(self, node: Node) -> str:
        """The id of the node from which this one's score compares."""
        return self._lines[node.node_id].era

    def is_measured(self, node: Node) -> bool:
        """Whether it has a score that is neither a penalty nor left by a broken evaluation."""
        score = node.score
        if score is None or math.isnan(score):
            return False
        return node.valid and score not in self._penalties

    def gain(self, node: Node) -> float:
        """Zero where the node has no valid score, or none to compare with."""
        step = self.steps.get(node.node_id)
        return step.gain if step and node.valid else 0.0

    def usual(self, step: ScoreStep) -> float | None:
        """The median size of the moves around a step, up or down. Standing still is no move."""
        return self._usual.get(step.era) or self._usual.get(None)

    def gained_much(self, node: Node) -> bool:
        """Whether the node gained at least a usual step, and a twentieth of the score."""
        step = self.steps.get(node.node_id)
        if step is None or self.gain(node) <= 0:
            return False
        return step.gain >= max(self.usual(step) or 0, abs(step.old) / 20)

    def share(self, node: Node) -> float:
        """The part of the best node's gain that this one added to the record on the way there."""
        return self._shares.get(node.node_id, 0.0)

    @cached_property
    def _shares(self) -> dict[str, float]:
        run, best = self._run, self._run.best
        line = (
            (self.steps.get(each.node_id) for each in (best, *run.ancestors(best))) if best else ()
        )
        gains = {
            step.node.node_id: min(run.sign * (step.new - step.record), 1e300)
            for step in line
            if step and self.gain(step.node) > 0 and run.sign * (step.new - step.record) > 0
        }
        total = math.fsum(gains.values())
        return {node_id: gain / total for node_id, gain in gains.items()}

    def outcome(self, node: Node) -> str:
        """A sentence on what the node did to the score."""
        if step := self.steps.get(node.node_id):
            return f"{self._run.metric} went {step}." if step.gain else "The score did not move."
        return "It has no score to compare."

    def _extend(self, node: Node, inherited: _Line | None) -> _Line:
        line = inherited or _Line(node.node_id, node.node_id)
        if node.kind != "experiment" and self._starts_era(node):
            line = _Line(line.root, node.node_id)
        score, sign = node.score, self._run.sign
        if score is None or math.isnan(score):
            return line
        base = line.scored
        if base is None or base.score is None or line.record is None:
            is_base = self.is_measured(node)
            return _Line(line.root, line.era, node, score) if is_base else line
        paired = self._run.as_tested_with(base, node).score
        old = base.score if paired is None else paired
        gain = 0.0 if score == old else sign * (score - old)
        self.steps[node.node_id] = ScoreStep(node, base, old, score, line.record, gain, line.era)
        if not self._compares(node):
            return line  # repairing a failure is no gain
        if gain and math.isfinite(gain):
            self._moves[line.era].append(abs(gain))
        record = score if sign * score > sign * line.record else line.record
        return _Line(line.root, line.era, node, record)

    def _compares(self, node: Node) -> bool:
        """Where nothing scores less than zero, zero is what a failure gets."""
        return self.is_measured(node) and not (self._zero_is_floor and node.score == 0)

    def _starts_era(self, node: Node) -> bool:
        if node.kind == "unlogged":
            return bool(self._roles.scorer_edits(node))
        return node.kind == "baseline"


def _penalties(scores: list[float], sign: int) -> set[float]:
    """Scores such as -999 or 1e9, which a scorer gives in place of a measurement."""
    finite = {score for score in scores if math.isfinite(score)}
    large = (score for score in finite if abs(score) > 90)
    round_ones = {s for s in large if _ROUND.fullmatch(f"{abs(s):f}".rstrip("0").rstrip("."))}
    plain = finite - round_ones
    limit = _OUTLANDISH * median_low(map(abs, plain)) if plain else math.inf
    return {-sign * math.inf, *(score for score in round_ones if -sign * score > limit)}
