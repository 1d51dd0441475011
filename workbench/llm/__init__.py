"""The one way in which a model is called: `complete(model, request, budget)`."""

from workbench.llm.budget import Budget, Estimate, dollars, estimate
from workbench.llm.calling import check_ready, complete
from workbench.llm.errors import BadRequestError, ModelError, OverBudgetError
from workbench.llm.models import Model, choose_model
from workbench.llm.prices import Price
from workbench.llm.records import Reply, Request, Tool, ToolCall, ToolResult, Turn, Usage

__all__ = [
    "BadRequestError",
    "Budget",
    "Estimate",
    "Model",
    "ModelError",
    "OverBudgetError",
    "Price",
    "Reply",
    "Request",
    "Tool",
    "ToolCall",
    "ToolResult",
    "Turn",
    "Usage",
    "check_ready",
    "choose_model",
    "complete",
    "dollars",
    "estimate",
]
