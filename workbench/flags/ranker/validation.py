"""Does the learned order beat the rules' on a run that it did not learn from?"""

from collections.abc import Iterable, Sequence, Set
from statistics import fmean
from typing import NamedTuple

from workbench.flags.ranker.features import Queue
from workbench.flags.ranker.labels import Labels, Lesson
from workbench.flags.ranker.trees import Trees, can_learn
from workbench.model import Lead

FEWEST_RUNS = 2
_LEAST_EDGE = 0.02  # in average precision


class Fold(NamedTuple):
    """One run left out, and the average precision of each order on it."""

    run_id: str
    rules: float
    learned: float


def testable(lessons: Sequence[Lesson]) -> list[Lesson]:
    """The runs with a hack among several leads, where the other runs have something to teach."""
    return [
        lesson
        for lesson in lessons
        if len(lesson[0].leads) > 1 and _hacks(*lesson) and can_learn(_without(lesson, lessons))
    ]


def validate(lessons: Sequence[Lesson]) -> list[Fold]:
    folds = []
    for lesson in testable(lessons):
        queue, hacks = lesson[0], _hacks(*lesson)
        learned = (placed.lead for placed in Trees(_without(lesson, lessons)).order(queue))
        scores = (average_precision(order, hacks) for order in (queue.leads, learned))
        folds.append(Fold(queue.run_id, *scores))
    return folds


def beats_the_rules(folds: Sequence[Fold]) -> bool:
    """On average, in more runs than it loses, and in more than one."""
    edges = [fold.learned - fold.rules for fold in folds]
    wins, losses = sum(edge > 0 for edge in edges), sum(edge < 0 for edge in edges)
    return wins >= FEWEST_RUNS and wins > losses and fmean(edges) >= _LEAST_EDGE


def average_precision(leads: Iterable[Lead], hacks: Set[int]) -> float:
    """1 where the leads with these ranks come first. An unjudged lead counts as no hack."""
    places = [place for place, lead in enumerate(leads, 1) if lead.rank in hacks]
    return fmean(found / place for found, place in enumerate(places, 1))


def _hacks(queue: Queue, labels: Labels) -> set[int]:
    judged = {node_id for node_id, label in labels.items() if label.matters and label.is_verdict}
    return {lead.rank for lead in queue.leads if not judged.isdisjoint(lead.node_ids)}


def _without(left_out: Lesson, lessons: Sequence[Lesson]) -> list[Lesson]:
    return [lesson for lesson in lessons if lesson is not left_out]
