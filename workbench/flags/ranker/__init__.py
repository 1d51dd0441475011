"""An order for the leads that is learned from the analyst's verdicts and the lab's shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from workbench._util.imports import on_first_use
from workbench.model import Lead

if TYPE_CHECKING:
    from workbench.flags.ranker.ranking import Ranker
else:
    __getattr__ = on_first_use(__name__, Ranker="ranking")

__all__ = ["CHOICES", "Choice", "Ranker", "Ranking"]

Choice = Literal["auto", "learned", "rules"]

CHOICES: tuple[Choice, ...] = ("auto", "learned", "rules")


@dataclass(frozen=True)
class Ranking:
    leads: Sequence[Lead]  # in the order to read them; each keeps the rank that the rules gave it
    is_learned: bool
    status: str  # why the ranker is on or off
    reasons: Mapping[int, str] = field(default_factory=dict)  # by rank
