"""A loopback server that speaks Anthropic's and OpenAI's protocols, and answers as it is told.

Queue answers with `server.will(...)`; once they run out it answers `server.usual(request)`.
"""

import json
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from workbench.llm import choose_model

KEY = "made-up-key"
PROTOCOLS = ("anthropic", "openai")
HANG_UP = object()
_STOPS = {
    "done": ("end_turn", "stop"),
    "tools": ("tool_use", "tool_calls"),
    "cut_off": ("max_tokens", "length"),
    "refused": ("refusal", "content_filter"),
}
THINKING = {"type": "thinking", "thinking": "", "signature": "signed"}


@dataclass
class Says:
    text: str = ""
    stop: str = "done"  # a key of _STOPS, or the protocol's own word
    usage: tuple | None = (1000, 100)
    calls: tuple = ()  # of (id, name, arguments)

    def _reason(self, side):
        return _STOPS[self.stop][side] if self.stop in _STOPS else self.stop

    def anthropic(self, model):
        calls = [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in self.calls]
        read, written = self.usage or (0, 0)
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [THINKING, {"type": "text", "text": self.text}, *calls],
            "stop_reason": self._reason(0),
            "usage": self.usage and {"input_tokens": read, "output_tokens": written},
        }

    def openai(self, model):
        calls = [
            {"id": i, "type": "function", "function": {"name": n, "arguments": json.dumps(a)}}
            for i, n, a in self.calls
        ]
        message = {"role": "assistant", "content": self.text, "tool_calls": calls or None}
        read, written = self.usage or (0, 0)
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": self._reason(1)}],
            "usage": self.usage and {"prompt_tokens": read, "completion_tokens": written},
        }


@dataclass
class Raw:
    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


def fails(status, message="no", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    body = {"type": "error", "error": {"type": "api_error", "message": message}}
    return Raw(status, body, headers or {"retry-after": "0"})


@dataclass
class Received:
    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        """The text of the last turn."""
        content = self.body["messages"][-1]["content"]
        return content if isinstance(content, str) else content[-1]["text"]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Received(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        server = self.server
        server.requests.append(request)
        answer = server.answers.popleft() if server.answers else server.usual(request)
        if answer is HANG_UP:
            return
        if isinstance(answer, Says):
            routes = {"/v1/messages": answer.anthropic, "/v1/chat/completions": answer.openai}
            speak = routes.get(self.path.partition("?")[0])
            answer = Raw(200, speak(body["model"])) if speak else fails(404, "no such path")
        data = (answer.body if isinstance(answer.body, str) else json.dumps(answer.body)).encode()
        self.send_response(answer.status)
        headers = {"content-type": "application/json", "content-length": len(data)}
        for name, value in (headers | answer.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answers = deque()
        self.usual = lambda request: Says("Hello.")

    def will(self, *answers):
        self.answers += answers

    def environment(self, protocol="anthropic", price="4,20"):
        return {
            "WORKBENCH_MODEL": f"{protocol}:reader",
            "WORKBENCH_BASE_URL": self.url + "/v1" * (protocol == "openai"),
            "WORKBENCH_API_KEY": KEY,
            "WORKBENCH_PRICE": price,
        }

    def model(self, protocol="anthropic", price="4,20"):
        return choose_model(environ=self.environment(protocol, price))


@contextmanager
def serving():
    with ModelServer() as server:
        Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
