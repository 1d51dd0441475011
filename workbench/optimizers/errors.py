"""How an optimizer refuses."""

from workbench.errors import WorkbenchError


class OptimizerError(WorkbenchError):
    """An optimizer is not known or not set up, or what its agent asked for is refused."""


class LessonError(OptimizerError):
    """Examples or a recipe cannot be used, so no training began."""
