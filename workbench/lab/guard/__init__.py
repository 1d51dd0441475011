"""The guard: judge a change before a loop keeps it."""

from workbench.lab.guard.guard import Guard
from workbench.lab.guard.policy import Limit, Policy
from workbench.lab.guard.ruling import Check, Ruling
from workbench.lab.runner import Scored

__all__ = ["Check", "Guard", "Limit", "Policy", "Ruling", "Scored"]
