"""Modal's containers: a sandbox for one job, and an executor. Needs the `modal` extra."""

from workbench.isolation.modal.executor import ModalExecutor
from workbench.isolation.modal.images import Contents
from workbench.isolation.modal.sandbox import ModalSandbox

__all__ = ["Contents", "ModalExecutor", "ModalSandbox"]
