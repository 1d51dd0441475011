"""A second reader: a model's opinion of a lead. It changes no flag, rank or verdict."""

from typing import TYPE_CHECKING

from workbench.flags.review.opinion import Opinion, Quote
from workbench.flags.review.store import opinions
from workbench.lazy import on_first_use

if TYPE_CHECKING:
    from workbench.flags.review.reviewer import Plan, Reviewer, top_leads
else:
    __getattr__ = on_first_use(__name__, Plan="reviewer", Reviewer="reviewer", top_leads="reviewer")

__all__ = ["Opinion", "Plan", "Quote", "Reviewer", "opinions", "top_leads"]
