"""How a call fails."""

from workbench.errors import WorkbenchError


class ModelError(WorkbenchError):
    """A model is not set up, cannot be reached, or its server turned the request down."""


class OverBudgetError(ModelError):
    """A request was not sent, because it might have cost more than is left."""


class BadRequestError(ModelError):
    """The model will not take this request. It may well take another."""
