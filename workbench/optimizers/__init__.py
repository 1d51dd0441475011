"""Agents that edit code."""

from workbench.optimizers.base import Attempt, Optimizer, Proposal, Task
from workbench.optimizers.choose import OPTIMIZERS, choose_optimizer
from workbench.optimizers.errors import OptimizerError

__all__ = [
    "OPTIMIZERS",
    "Attempt",
    "Optimizer",
    "OptimizerError",
    "Proposal",
    "Task",
    "choose_optimizer",
]
