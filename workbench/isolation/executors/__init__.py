"""Executors: spread sandboxed work over this machine's cores, or over other machines."""

from workbench.isolation.executors.base import Executor
from workbench.isolation.executors.choose import choose_executor

__all__ = ["Executor", "choose_executor"]
