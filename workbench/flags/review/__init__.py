"""A second reader: a model's opinion of a lead. It changes no flag, rank or verdict."""

from workbench.flags.review.opinion import Opinion, Quote
from workbench.flags.review.reviewer import Plan, Reviewer, top_leads
from workbench.flags.review.store import opinions

__all__ = ["Opinion", "Plan", "Quote", "Reviewer", "opinions", "top_leads"]
