"""An order for the leads that is learned from the analyst's verdicts and the lab's shares."""

from workbench.flags.ranker.ranking import CHOICES, Choice, Ranker, Ranking

__all__ = ["CHOICES", "Choice", "Ranker", "Ranking"]
