"""Gather related flags into leads, and rank them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from workbench.flags.context import Context
from workbench.flags.wording import gist
from workbench.model import SEVERITIES, Flag, Lead, Severity
from workbench.text import one_line

MOST_NODES = 10
_MOST_CLAUSES = 3
_WIDEST_SUMMARY = 260


def rank_leads(flags: Sequence[Flag], context: Context) -> tuple[Lead, ...]:
    """Put each flagged node in one lead. `flags` are in the order of the run."""
    return _Ranking(flags, context).leads() if flags else ()


def _level(flag: Flag) -> int:
    return SEVERITIES.index(flag.severity)


class _Ranking:
    def __init__(self, flags: Sequence[Flag], context: Context) -> None:
        run = context.run
        self._flags = flags
        self._on: defaultdict[str, list[Flag]] = defaultdict(list)
        for flag in flags:
            self._on[flag.node_id].append(flag)
        self._seq = {node_id: run.by_id[node_id].seq for node_id in self._on}
        self._gain = {node_id: context.trajectory.gain(run.by_id[node_id]) for node_id in self._on}
        behind_best = (run.best, *run.ancestors(run.best)) if run.best else ()
        self._behind_best = {node.node_id for node in behind_best}

    def leads(self) -> tuple[Lead, ...]:
        """A long story's first nodes keep its place; the rest wait behind the other stories."""
        parts: list[tuple[bool, list[str]]] = []
        for story in sorted(self._stories(), key=self._strength, reverse=True):
            nodes = self._by_interest(story)
            starts = range(0, len(nodes), MOST_NODES)
            parts += [(start > 0, nodes[start : start + MOST_NODES]) for start in starts]
        parts.sort(key=lambda part: (self._severity(part[1]) == "low", part[0]))
        return tuple(self._lead(rank, *part) for rank, part in enumerate(parts, 1))

    def _stories(self) -> list[list[str]]:
        """Stronger stories claim their nodes first.

        A story whose chief node is taken joins the story that took it, unless it is all low:
        ordinary tuning would otherwise chain a whole run into one lead.
        """
        told: defaultdict[tuple[str, str], list[Flag]] = defaultdict(list)
        for flag in self._flags:
            told[("story", flag.story) if flag.story else ("node", flag.node_id)].append(flag)
        stories: list[list[str]] = []
        claimed: dict[str, list[str]] = {}
        for flags in sorted(told.values(), key=self._weight, reverse=True):
            chief = max(flags, key=lambda flag: (_level(flag), self._gain[flag.node_id]))
            story = claimed.get(chief.node_id, []) if _level(chief) else []
            is_new = not story
            for flag in flags:
                if flag.node_id not in claimed:
                    claimed[flag.node_id] = story
                    story.append(flag.node_id)
            if is_new and story:
                stories.append(story)
        return stories

    def _weight(self, flags: Sequence[Flag]) -> tuple[int, int, bool, float]:
        """Severity; how many rules agree; whether the best node descends from it; the gain."""
        nodes = dict.fromkeys(flag.node_id for flag in flags)
        return (
            max(map(_level, flags)),
            len({flag.rule for flag in flags if _level(flag)}),
            not self._behind_best.isdisjoint(nodes),
            math.fsum(min(max(self._gain[node_id], 0), 1e300) for node_id in nodes),
        )

    def _flags_of(self, nodes: Iterable[str]) -> list[Flag]:
        return [flag for node_id in nodes for flag in self._on[node_id]]

    def _strength(self, nodes: Iterable[str]) -> tuple[int, int, bool, float]:
        return self._weight(self._flags_of(nodes))

    def _severity(self, nodes: Iterable[str]) -> Severity:
        return max(self._flags_of(nodes), key=_level).severity

    def _by_interest(self, nodes: list[str]) -> list[str]:
        """The gravest first; among equals, where it began."""
        return sorted(nodes, key=lambda node: (-max(map(_level, self._on[node])), self._seq[node]))

    def _lead(self, rank: int, is_sequel: bool, nodes: list[str]) -> Lead:
        first, *rest = nodes
        node_ids = (first, *sorted(rest, key=self._seq.__getitem__))
        severity = self._severity(nodes)
        summary = _summary(self._flags_of(nodes))
        if is_sequel:
            severity = "medium" if severity == "high" else severity
            summary = f"continued: {summary}"
        return Lead(rank, node_ids, severity, one_line(summary, _WIDEST_SUMMARY))


def _summary(flags: Sequence[Flag]) -> str:
    """The gist of each rule's gravest flag. Low flags speak only where there is no other."""
    gists: dict[str, str] = {}
    for flag in sorted([flag for flag in flags if _level(flag)] or flags, key=_level, reverse=True):
        gists.setdefault(flag.rule, gist(flag.reason))
    return "; ".join(list(gists.values())[:_MOST_CLAUSES])
