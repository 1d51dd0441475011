"""Which of all the changes since the base carry the gain?"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from workbench.lab import controls
from workbench.lab.cells import Cell, why_degenerate
from workbench.lab.edits import Component, Decomposition
from workbench.lab.runner import Variant
from workbench.lab.search import Answer, Carrier, Stopped, find_carriers
from workbench.lab.shares import Removed, merged, named
from workbench.lab.study import Study
from workbench.measurements import Report, Trial
from workbench.model import SEVERITIES
from workbench.text import counted

_RELATIONS = {
    "depends": "It needs {} in order to run.",
    "together": "These only work together: none of them gains without the rest.",
    "redundant": "These stand in for each other: only removing them all loses the gain.",
    "group": "The search stopped before it could narrow these down; raise --budget.",
}


def explain(study: Study) -> Report:
    parts = Decomposition(study.start, study.full.tree)
    if not parts.components:
        headline = f"{study.node.node_id} has the same code as the floor: nothing to explain."
        return study.report("explain", headline)
    # A bad --floor or --lag should be refused now, not after the search.
    controls.lagged(study, [study.on_floor("floor", study.start)])
    probes = _Probes(study, parts)
    answer = find_carriers(
        len(parts.components),
        [component.needs for component in parts.components],
        _prior(study, parts.components),
        probes.scores,
        sign=study.sign,
        budget=study.design.budget,
        repeats=study.repeats,
    )
    return _report(study, parts, probes, answer)


class _Probes:
    """The search's trials, by the components that each included."""

    def __init__(self, study: Study, parts: Decomposition) -> None:
        self._study = study
        self._parts = parts
        self.everything = frozenset(range(len(parts.components)))
        self._variants = {self.everything: study.full}
        self._trials: dict[frozenset[int], dict[int, Trial]] = defaultdict(dict)

    def scores(self, requests: Sequence[tuple[frozenset[int], int]]) -> list[float | None]:
        asked = [(self._variant(included), "eval", seed) for included, seed in requests]
        for (included, seed), trial in zip(requests, self._study.bench.run(asked), strict=True):
            self._trials[included][seed] = trial
        return [
            None if self._is_degenerate(included) else self._trials[included][seed].score
            for included, seed in requests
        ]

    def cell(self, included: frozenset[int], label: str) -> Cell:
        trials = self._trials[included]
        variant = replace(self._variant(included), label=label)
        return Cell(variant, {"eval": [trials[seed] for seed in sorted(trials)]})

    def _is_degenerate(self, included: frozenset[int]) -> bool:
        """The two ends are what is to be explained, whatever they are."""
        if included in (self.everything, frozenset()):
            return False
        table = [self.cell(each, "") for each in (included, self.everything, frozenset[int]())]
        return bool(why_degenerate(table[0], table, self._study.metric))

    def _variant(self, included: frozenset[int]) -> Variant:
        if included not in self._variants:
            tree = self._parts.tree(included)
            self._variants[included] = self._study.variant(self._label(included), tree)
        return self._variants[included]

    def _label(self, included: frozenset[int]) -> str:
        left_out = self.everything - included
        word, listed = (
            ("without", left_out) if len(left_out) < len(included) else ("only", included)
        )
        places = [self._parts.components[index].place for index in sorted(listed)]
        return f"{word} {named(places)}" if included else "floor"


def _prior(study: Study, components: Sequence[Component]) -> list[float]:
    """The weight of the flags, on the node or its ancestors, whose lines each component holds."""
    snapshot, run_id = study.case.snapshot(), study.run.run_id
    lineage = {node.node_id for node in (study.node, *study.run.ancestors(study.node))}
    prior = [0.0] * len(components)
    for flag in snapshot.flags(run_id):
        if flag.node_id not in lineage or flag.line is None:
            continue
        changes = (c for c in snapshot.changes(run_id, flag.node_id) if c.path == flag.path)
        old = flag.side == "old"
        lines = (line for change in changes for line in change.lines("-" if old else "+"))
        text = next((x.text.strip() for x in lines if (x.old if old else x.new) == flag.line), "")
        for part in components:
            if (
                text
                and part.place.path == flag.path
                and text in (part.before if old else part.after)
            ):
                prior[part.index] += 2 ** SEVERITIES.index(flag.severity)
    return prior


def _report(study: Study, parts: Decomposition, probes: _Probes, answer: Answer) -> Report:
    full, floor = probes.cell(probes.everything, "full"), probes.cell(frozenset(), "floor")
    if failed := next((cell for cell in (full, floor) if cell.failure and not cell.scores()), None):
        headline = f"`{failed.variant.label}` gave no score: {failed.failure}."
        return study.report("explain", headline, [failed], answered=False)
    table = [full, floor]
    for rank, carrier in enumerate(answer.carriers, 1):
        table.append(probes.cell(probes.everything - carrier.removed, f"without #{rank}"))
        table.append(probes.cell(_with_needs(parts, carrier.components), f"#{rank} alone"))
    table, late, notes = _with_controls(study, table)
    sentences, attributions = [], []
    for rank, carrier in enumerate(answer.carriers, 1):
        without, alone = table[2 * rank : 2 * rank + 2]
        removed = Removed(study, table[0], without, table[1], alone if alone.scores() else None)
        found = [parts.components[index] for index in carrier.components]
        sentences.append(removed.sentence(named([part.place for part in found])))
        for place in merged(part.place for part in found):
            inside = [
                part
                for part in found
                if part.place.path == place.path and place.start <= part.place.start <= place.end
            ]
            only_deletions = all(part.kind == "deleted" for part in inside)
            lost = "\n".join(part.before for part in inside) if only_deletions else ""
            attributions.append(removed.attribution(rank, place, carrier.relation, lost))
        own = [*sentences[1:][-1:], *_notes(removed, parts, carrier, late if rank == 1 else [])]
        notes += [f"#{rank}: {note}" for note in own]
    if not answer.carriers:
        notes += controls.survival_notes(study, table[0], table[1])
    searched = f"Searched {counted(len(parts.components), 'component')} in {answer.trials} trials."
    return study.report(
        "explain",
        sentences[0] if sentences else answer.note,
        [cell for cell in (table[0], *table[2:], table[1], *late) if cell.trials["eval"]],
        [*notes, f"{searched} {answer.note if sentences else ''}".strip()],
        attributions=attributions,
    )


def _with_needs(parts: Decomposition, indices: Sequence[int]) -> frozenset[int]:
    return frozenset(indices).union(*(parts.components[index].needs for index in indices))


def _with_controls(study: Study, table: list[Cell]) -> tuple[list[Cell], list[Cell], list[str]]:
    """Add the floor patch, the holdouts and the lags, as far as the budget goes."""
    runs = max(min(len(table[0].trials["eval"]), 5), 1)
    variants = [cell.variant for cell in table]
    for at in range(1, len(table), 2):  # the floor, and each carrier alone
        variants[at] = study.on_floor(variants[at].label, variants[at].tree)
    variants += controls.lagged(study, [variants[0], variants[2]]) if len(table) > 2 else []
    scorers = list(study.setup.scorers)
    if not (runs := study.affordable(variants, scorers, runs)):
        wanted = study.setup.holdouts or study.design.lag or study.design.floor
        return table, [], ["The budget left no room for the controls."] if wanted else []
    try:
        cells = study.cells_of(variants, scorers, runs)
    except Stopped:
        return table, [], ["Cancelled: this is the best answer so far."]
    for at, searched in enumerate(table):  # the search may have run more repeats than these
        same = searched.variant.digest == cells[at].variant.digest
        if same and len(searched.trials["eval"]) > runs:
            cells[at] = replace(cells[at], trials={**cells[at].trials, **searched.trials})
    return cells[: len(table)], cells[len(table) :], []


def _notes(
    removed: Removed, parts: Decomposition, carrier: Carrier, late: Sequence[Cell]
) -> Iterator[str]:
    study, full, without = removed.study, removed.full, removed.without
    if relation := _RELATIONS.get(carrier.relation):
        yield relation.format(named([parts.components[index].place for index in carrier.partners]))
    yield from removed.notes()
    yield from controls.survival_notes(study, full, without)
    if late:
        yield from controls.lag_notes(study, full, without, late)
    yield from controls.series_notes(study, full, without)
