"""What a search returns. All its samples are paired by position."""

from dataclasses import dataclass
from typing import Literal

Relation = Literal["alone", "depends", "together", "redundant", "group"]


@dataclass(frozen=True)
class Carrier:
    components: tuple[int, ...]  # the ones to name: every member of a pair or a group
    removed: frozenset[int]  # all that went in its `without` trial
    relation: Relation
    partners: tuple[int, ...] = ()  # what it needs beside its own components
    without: tuple[float, ...] = ()
    alone: tuple[float, ...] = ()  # the floor plus components and partners, where that was run
    confirmed: bool = True  # false for the lead of a search that was cut short


@dataclass(frozen=True)
class Answer:
    carriers: tuple[Carrier, ...]  # best first
    full: tuple[float, ...]
    floor: tuple[float, ...]
    deterministic: bool
    complete: bool  # false if it was stopped, the budget ran out, or full or floor has no score
    trials: int
    unexplained: float | None  # the share of the gain that is left with every carrier removed
    note: str
