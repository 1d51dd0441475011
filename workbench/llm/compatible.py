"""Chat completions, as OpenAI and the servers that imitate it speak them."""

from collections.abc import Iterator
from typing import Any

import httpx2

from workbench.llm.attempts import turned_down, unreadable
from workbench.llm.models import Model
from workbench.llm.records import Json, Reply, Request, Stop, ToolCall, Turn, Usage
from workbench.llm.transport import broken, http_client

_STOPS: dict[str, Stop] = {
    "stop": "done",
    "tool_calls": "tools",
    "length": "cut_off",
    "content_filter": "refused",
}
_SAMPLING = ("temperature", "seed")  # reasoning models refuse the first, some servers the second


def send(model: Model, request: Request) -> Reply:
    body = _body(model, request)
    response = _post(model, body)
    while response.status_code in (400, 422) and _adapt(body, response.text):
        response = _post(model, body)
    if not response.is_success:
        raise turned_down(model, response.status_code, response.headers, response.text)
    try:
        return _reply(response.json())
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        raise unreadable(model, response.text) from None


def _post(model: Model, body: Json) -> httpx2.Response:
    headers = {"Authorization": f"Bearer {model.key}"} if model.key else {}
    try:
        client = http_client(model.is_local)
        return client.post(f"{model.base_url}/chat/completions", json=body, headers=headers)
    except httpx2.RequestError as error:
        raise broken(model, error) from None


def _adapt(body: dict[str, Any], complaint: str) -> bool:
    """Change what the server says that it does not take. False if it named nothing of the kind.

    The older name of the token limit goes first: a server that does not know the newer one may
    ignore it, and the reply would have no limit.
    """
    if "max_completion_tokens" in complaint and "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")
        return True
    if "response_format" in complaint or "json_schema" in complaint:
        return body.pop("response_format", None) is not None
    refused = [name for name in _SAMPLING if name in complaint and name in body]
    for name in refused:
        del body[name]
    return bool(refused)


def _body(model: Model, request: Request) -> dict[str, Any]:
    messages: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
    messages += [message for turn in request.turns for message in _messages(turn)]
    body = {"model": model.name, "max_tokens": request.max_tokens, "messages": messages}
    body |= {name: value for name in _SAMPLING if (value := getattr(request, name)) is not None}
    if request.schema:
        schema = {"name": "reply", "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if request.tools:
        functions = (
            {"name": tool.name, "description": tool.description, "parameters": tool.schema}
            for tool in request.tools
        )
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    return body


def _messages(turn: Turn) -> Iterator[Json]:
    for result in turn.results:
        yield {"role": "tool", "tool_call_id": result.call_id, "content": result.text}
    if turn.calls:
        calls = [
            {
                "id": call.call_id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for call in turn.calls
        ]
        yield {"role": turn.role, "content": turn.text or None, "tool_calls": calls}
    elif turn.text or not turn.results:
        yield {"role": turn.role, "content": turn.text}


def _reply(completion: Json) -> Reply:
    choice = completion["choices"][0]
    message, reason = choice["message"], str(choice.get("finish_reason") or "stop")
    text = message.get("content") or ""
    if not isinstance(text, str):
        text = "".join(part["text"] for part in text if part["type"] == "text")
    calls = tuple(
        ToolCall(call["id"], call["function"]["name"], call["function"]["arguments"])
        for call in message.get("tool_calls") or ()
    )
    stop = "refused" if message.get("refusal") else _STOPS.get(reason, "invalid")
    return Reply(
        Turn("assistant", text, calls),
        "tools" if calls and stop == "done" else stop,
        str(message.get("refusal") or reason),
        _usage(completion.get("usage") or {}),
    )


def _usage(counts: Json) -> Usage | None:
    read, written = counts.get("prompt_tokens"), counts.get("completion_tokens")
    if not read or written is None:
        return None
    # Some servers count thinking only in the total.
    return Usage(int(read), max(int(written), int(counts.get("total_tokens") or 0) - int(read)))
