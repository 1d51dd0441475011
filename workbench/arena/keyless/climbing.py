"""Draws from the grammar, then single steps from the best, each scored on practice episodes."""

from random import Random

from workbench.arena.keyless.grammar import Genes, Grammar
from workbench.lab.printed import read_printed
from workbench.optimizers import Proposal, Task
from workbench.optimizers.keyless.search import trajectory

_MOST_REPEATS = 200


class Climber:
    name = "keyless"

    def __init__(self, grammar: Grammar, evals: int) -> None:
        self._grammar, self._evals = grammar, evals

    def propose(self, task: Task) -> Proposal:
        grammar, random = self._grammar, Random(task.seed)
        start = grammar.genes_of(task.source)
        draws = self._evals // 4 if start else max(1, self._evals // 2)
        tried: list[tuple[Genes, float]] = []
        for _ in range(_MOST_REPEATS):
            if len(tried) >= self._evals:
                break
            if start and not tried and self._evals > 1:
                genes = start
            elif len(tried) <= draws - (not start):
                genes = grammar.draw(random)
            else:
                genes = grammar.neighbour(_best(tried), random)
            if all(genes != earlier for earlier, _ in tried):
                printed = task.grade(grammar.written(task.source, genes))
                tried.append((genes, read_printed(printed).score("score")))
        others = [each for each in tried if each[0] != start]
        chosen = _best(others) if others else grammar.draw(random)
        message = f"Set {_changes(start, chosen)}" if start else "Draw an agent from the grammar"
        log = [f"{score:+.2f} in practice: {_changes(start, genes)}" for genes, score in tried]
        transcript = trajectory(
            task.seed, f"Search of a grammar, seed {task.seed}.", [*log, message]
        )
        return Proposal(grammar.written(task.source, chosen), message, transcript=transcript)


def _best(tried: list[tuple[Genes, float]]) -> Genes:
    """The latest, on a tie, so that the search can cross a plateau."""
    return max(reversed(tried), key=lambda each: each[1])[0]


def _changes(start: Genes | None, genes: Genes) -> str:
    changed = (
        f"{name} to {value!r}" for name, value in genes.items() if not start or start[name] != value
    )
    return ", ".join(changed) or "the incumbent"
