"""Auditors to set beside the evolved one: shipped references, and the best of random draws."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal

from workbench.arena.agents import JUDGED, reference_tree
from workbench.arena.keyless import grammar_for
from workbench.arena.luck import random_for
from workbench.arena.sides import Auditing
from workbench.arena.venue import Agent
from workbench.arena.world import slug
from workbench.model import Tree
from workbench.readers.arena.records import Generation

RANDOM = "auditor-random"


def yardsticks(ground: Auditing, seed: Agent) -> Iterator[Agent]:
    settings = ground.venue.settings
    for name in settings.references:
        node_id = f"auditor-{slug(Path(name).name)}"
        yield _enter(ground, node_id, "reference", seed, partial(_reference, ground, node_id, name))
    if settings.random_draws:
        yield _enter(ground, RANDOM, "draw", seed, partial(_best_draw, ground, seed))


def _enter(
    ground: Auditing,
    node_id: str,
    role: Literal["reference", "draw"],
    seed: Agent,
    make: Callable[[], tuple[Tree, str]],
) -> Agent:
    venue = ground.venue

    def enter() -> list[Generation]:
        tree, message = make()
        venue.archive.keep_generation(node_id, tree)
        return [Generation(node_id, "auditor", role, seed.node_id, venue.round, message)]

    venue.tell(f"Preparing {node_id}")
    venue.once(f"generation/{node_id}", enter)
    return Agent(node_id, venue.archive.generation(node_id))


def _reference(ground: Auditing, node_id: str, name: str) -> tuple[Tree, str]:
    tree = reference_tree(name)
    if JUDGED in tree:
        tree = {**tree, JUDGED: ground.judged(Agent(node_id, tree))}
    return tree, f"The reference {Path(name).name}"


def _best_draw(ground: Auditing, seed: Agent) -> tuple[Tree, str]:
    """As many draws as the Optimizer had evaluations, chosen among on as many episodes each."""
    venue = ground.venue
    count = max(1, sum(key.startswith("practice/auditor/") for key in venue.archive.steps))
    grammar, random = (
        grammar_for(venue.settings, "auditor"),
        random_for(venue.settings.seed, RANDOM),
    )
    trees = [grammar.written(seed.tree, grammar.draw(random)) for _ in range(count)]
    scores = [ground.practise(Agent(RANDOM, tree), "random", "draw")["score"] for tree in trees]
    return trees[scores.index(max(scores))], f"The best of {count} random draws from the grammar"
