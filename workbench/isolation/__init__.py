"""Sandboxes: run an untrusted command with nothing but its tree and what it was granted."""

from workbench.isolation.choose import choose_sandbox
from workbench.isolation.job import Ending, Grants, Job, Limits, Outcome, Sandbox
from workbench.isolation.toolchain import Toolchain, find_toolchain

__all__ = [
    "Ending",
    "Grants",
    "Job",
    "Limits",
    "Outcome",
    "Sandbox",
    "Toolchain",
    "choose_sandbox",
    "find_toolchain",
]
