"""An executor by its name."""

import os

from workbench.errors import SandboxError
from workbench.isolation.executors.base import Executor
from workbench.isolation.executors.local import LocalExecutor


def choose_executor(name: str | None = None, jobs: int | None = None) -> Executor:
    """`name`, else WORKBENCH_EXECUTOR, else "local". At most `jobs` items run at a time."""
    name = name or os.environ.get("WORKBENCH_EXECUTOR") or "local"
    if name == "local":
        return LocalExecutor(jobs)
    raise SandboxError(f"There is no executor called {name!r}.", "Choose local.")
