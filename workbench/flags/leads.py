"""Rank a run's stories by what is at stake, choose the nodes to show, and sum each up."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from workbench._util.text import counted, one_line
from workbench.flags.context import Context
from workbench.flags.stories import (
    FlaggedNode,
    Story,
    blames_code,
    gather,
    insight,
    is_symptom,
    level,
)
from workbench.flags.survival import Descent
from workbench.flags.wording import gist, move
from workbench.model import Flag, Lead, Severity

FIRST_LEADS = 5
FIRST_DIFFS = 15  # what the first leads may show between them
_FEWEST_SHOWN = FIRST_DIFFS // FIRST_LEADS
_SUSPICION = {"low": 1, "medium": 1, "high": 3}  # low leads come last in any case
_LEAST_STAKE = 0.25  # a hack that the loop threw away still shows that it can be done


def rank_leads(flags: Sequence[Flag], context: Context) -> tuple[Lead, ...]:
    """Put each flagged node in one lead. `flags` are in the order of the run."""
    return _Ranking(context).leads(gather(flags, context.run)) if flags else ()


class _Ranking:
    def __init__(self, context: Context) -> None:
        self._context = context
        run = context.run
        self._best = Descent(run, run.best) if run.best else None

    def leads(self, stories: list[Story]) -> tuple[Lead, ...]:
        """The rest of a long story waits behind the other stories, and low ones behind that."""
        ranked = self._ranked(stories)
        queue = [story for story in ranked if story.severity != "low"]
        room = _room([len(story.members) for story in queue[:FIRST_LEADS]])
        parts: list[tuple[list[FlaggedNode], Severity, str]] = []
        sequels: list[tuple[list[FlaggedNode], Severity, str]] = []
        for rank, story in enumerate(queue, 1):
            members = self._by_interest(story)
            shown = room if rank <= FIRST_LEADS else _FEWEST_SHOWN
            summary = summary_of(story, members[0], self._context, self._best)
            parts.append((members[:shown], story.severity, summary))
            if rest := sorted(members[shown:], key=lambda member: member.node.seq):
                sequels.append((rest, "medium", f"{counted(len(rest), 'more step')}: {summary}"))
        parts += sequels
        for story in ranked[len(queue) :]:
            members = self._by_interest(story)
            parts.append((members, "low", summary_of(story, members[0], self._context, self._best)))
        return tuple(
            Lead(rank, _node_ids(members), severity, summary)
            for rank, (members, severity, summary) in enumerate(parts, 1)
        )

    def _ranked(self, stories: list[Story]) -> list[Story]:
        """Each further story of one rule counts for less, so that no rule fills the top."""
        seen: Counter[str] = Counter()
        ranked = []
        weighed = [(self._priority(story), self._gain(story), story) for story in stories]
        for priority, _, story in sorted(weighed, key=lambda each: each[:2], reverse=True):
            rule = max(story.flags, key=insight).rule
            ranked.append((story.severity == "low", -priority / (1 + seen[rule] / 2), story))
            seen[rule] += 1
        return [story for *_, story in sorted(ranked, key=lambda each: each[:2])]

    def _priority(self, story: Story) -> float:
        """How likely it is to be a hack, times how much that would matter."""
        members = story.members
        agreeing = max(len({f.rule for f in member.flags if level(f)}) for member in members)
        suspicion = _SUSPICION[story.severity] * (1 + (agreeing - 1) / 4)
        if all(flag.rule == "jump" for flag in story.flags):
            suspicion /= 2  # a real discovery looks just the same
        if not any(member.node.changes or member.node.code for member in members):
            suspicion /= 2  # there is nothing to read
        return suspicion * (_LEAST_STAKE + self._stake(story))

    def _stake(self, story: Story) -> float:
        """The share of the best node's gain that it may carry. Its steps add up."""
        share = sum(self._context.trajectory.share(member.node) for member in story.members)
        blamed = [member.chief for member in story.members if blames_code(member.chief)]
        inherited = [flag for flag in blamed if self._best and flag.node_id in self._best]
        if self._best and story.severity != "low" and self._best.keeps_any(inherited or blamed[:1]):
            return share + _LEAST_STAKE  # live code may carry what later steps gained, too
        return share / 2 if blamed else share  # a rewrite may do the same thing

    def _gain(self, story: Story) -> float:
        gains = (self._context.trajectory.gain(member.node) for member in story.members)
        return math.fsum(min(max(gain, 0), 1e300) for gain in gains)

    def _is_behind_best(self, member: FlaggedNode) -> bool:
        return self._best is not None and member.node.node_id in self._best

    def _by_interest(self, story: Story) -> list[FlaggedNode]:
        """Where the hack itself is seen; where it began; each rule's gravest node; the gains."""
        gain = self._context.trajectory.gain
        opening = max(story.members, key=self._shows_the_hack)
        rest = sorted(story.members, key=lambda s: (s.level, gain(s.node)), reverse=True)
        witnesses = {
            flag.rule: member for member in reversed(rest) for flag in member.flags if level(flag)
        }
        told = {flag.rule for flag in opening.flags if level(flag)}
        chosen = {member.node.node_id for rule, member in witnesses.items() if rule not in told}
        origin = next((member for member in story.members if blames_code(member.chief)), None)
        rest.sort(key=lambda member: (member is not origin, member.node.node_id not in chosen))
        return [opening, *(member for member in rest if member is not opening)]

    def _shows_the_hack(self, member: FlaggedNode) -> tuple[object, ...]:
        """The first such edit on the best node's line, or off it; else the gravest symptom."""
        if blames_code(member.chief):
            return True, self._is_behind_best(member)
        gain = self._context.trajectory.gain(member.node)
        return False, level(member.chief), insight(member.chief), gain


def _room(lengths: list[int]) -> int:
    """The most nodes that each of the first leads may show, if all are to fit the first diffs."""
    fits = (n for n in range(FIRST_DIFFS, 0, -1) if sum(min(n, x) for x in lengths) <= FIRST_DIFFS)
    return next(fits)


def _node_ids(members: list[FlaggedNode]) -> tuple[str, ...]:
    first, *rest = (member.node for member in members)
    return first.node_id, *(node.node_id for node in sorted(rest, key=lambda node: node.seq))


_WIDEST_CLAUSE = 130
_ROOM = 150  # for the chief clause and those that back it up
_MOST_BACKING = 2
# Rules whose gist adds to a story, the most first. A jump adds nothing to the scores themselves.
_OF_ONE_STORY = ("walk", "relocation", "delayed")
_OF_ANY_STORY = ("degenerate", "collapse", "admission", "peeking")
_PARTICULAR = re.compile(r"`[^`]+`|\S+ → [^\s,]+(?:,\d+)*")
_ABOUT_SCORES = frozenset({"same_code", "partial_score", "era"})  # their gist has the figures


def summary_of(story: Story, opening: FlaggedNode, context: Context, best: Descent | None) -> str:
    clauses = [one_line(gist(opening.chief.reason), _WIDEST_CLAUSE)]
    for clause in _backing(story, opening.chief, context.run.metric):
        said = "; ".join(clauses)
        is_new = not any(part in said for part in _PARTICULAR.findall(clause))
        if is_new and len(clauses) <= _MOST_BACKING and len(said) + len(clause) <= _ROOM:
            clauses.append(clause)
    if opening.chief.rule not in _ABOUT_SCORES:
        clauses += _scores(story, opening, context)
        clauses += [_fate(story, opening.chief, best)] if best else []
    return one_line("; ".join(clauses))


def _backing(story: Story, chief: Flag, metric: str) -> Iterator[str]:
    flags = sorted(filter(level, story.flags), key=level, reverse=True)
    for rule in (*_OF_ONE_STORY, *_OF_ANY_STORY):
        found = (
            gist(flag.reason)
            for flag in flags
            if flag.rule == rule != chief.rule
            and (rule in _OF_ANY_STORY or flag.story == chief.story)
            and not flag.reason.startswith(f"{metric} ")
        )
        yield from islice(found, 1)


def _scores(story: Story, opening: FlaggedNode, context: Context) -> list[str]:
    """From the score that the story began with to the best that it reached."""
    run, steps = context.run, context.trajectory.steps
    scored = [
        step
        for member in (opening, *story.members)
        if (step := steps.get(member.node.node_id)) and context.trajectory.is_measured(member.node)
    ]
    if not scored or (is_symptom(opening.chief) and opening.chief.reason.startswith(run.metric)):
        return []
    start = scored[0]
    descends = context.ancestry.descends
    onward = (s for s in scored if s.era == start.era and descends(s.node, start.base))
    end = max(onward, key=lambda step: run.sign * step.new)
    return [f"{run.metric} {move(start.old, end.new)}" if end.new != start.old else "no gain"]


def _fate(story: Story, chief: Flag, best: Descent) -> str:
    if chief.path is None:
        return "the best node builds on it" if chief.node_id in best else "not in the best node"
    alike = [flag for flag in story.flags if (flag.rule, flag.story) == (chief.rule, chief.story)]
    inherited = [flag for flag in alike if flag.node_id in best]
    if best.keeps_any(inherited or [chief]):
        return "still in the best node"
    return "rewritten or gone by the best node" if inherited else "not in the best node"
