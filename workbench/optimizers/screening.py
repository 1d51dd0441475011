"""Which requests an agent may put to the model.

The API can search, fetch and run code for its caller, and that would be a way out of the sandbox.
So what is not known to be harmless is refused.
"""

import json
from collections.abc import Iterator
from typing import Any

from workbench.optimizers.errors import OptimizerError

_FIELDS = {
    *("model", "messages", "system", "max_tokens", "stream", "metadata", "stop_sequences"),
    *("temperature", "top_p", "top_k", "thinking", "output_config", "tools", "tool_choice"),
    "cache_control",
}
_BLOCKS = {"text", "image", "thinking", "redacted_thinking", "tool_use", "tool_result"}


def screen(data: bytes, model: str) -> dict[str, Any]:
    """The request, parsed. Send this on, not `data`, which another parser might read otherwise."""
    try:
        body: dict[str, Any] = json.loads(data)
        refusal = next(_refusals(body, model), None)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        refusal = "it is not a request of the Messages API"
    if refusal:
        raise OptimizerError(f"The workbench refused the request: {refusal}.")
    return body


def blocks(body: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Every block of the prompt, with those inside the results of tools."""
    pending = [body.get("system"), *(message["content"] for message in body["messages"])]
    while pending:
        content = pending.pop()
        if content is not None and not isinstance(content, str):
            for block in content:
                yield block
                pending.append(block.get("content"))


def _refusals(body: dict[str, Any], model: str) -> Iterator[str]:
    for name in sorted(body.keys() - _FIELDS):
        yield f"the field {name!r} is not allowed"
    if body["model"] != model:
        yield f"the only model here is {model}"
    if type(most := body.get("max_tokens", 1)) is not int or not 0 < most < 10**9:
        yield "max_tokens is not a count"
    for tool in body.get("tools") or ():
        if tool.get("type") not in (None, "custom"):
            yield f"{tool['type']!r} is not a tool of the agent's own"
    for block in blocks(body):
        if block["type"] not in _BLOCKS:
            yield f"a block of type {block['type']!r} is not allowed"
        elif "source" in block and block["source"]["type"] != "base64":
            yield "an image must be in the request, not named by it"
