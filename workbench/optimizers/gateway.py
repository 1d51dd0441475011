"""The one door in an agent's sandbox: a Unix socket, with its commands and the model behind it."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from threading import BoundedSemaphore, Thread
from typing import Any

from workbench.llm.attempts import AttemptError
from workbench.optimizers.errors import OptimizerError
from workbench.optimizers.model_proxy import COUNT_TOKENS, MESSAGES, ModelProxy

SOCKET = "gateway"
Commands = Mapping[str, Callable[[], str]]  # by path
_LARGEST_REQUEST = 32 * 2**20  # the API's own limit
_MOST_CALLERS = 16


@contextmanager
def gateway(folder: Path, commands: Commands, model: ModelProxy) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY)
    try:  # through the handle, because a socket's path may be only 107 bytes long
        server = _Server(f"/proc/self/fd/{handle}/{SOCKET}", commands, model)
    finally:
        os.close(handle)
    with server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


class _Server(ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, address: str, commands: Commands, model: ModelProxy) -> None:
        super().__init__(address, _Handler)
        self.commands, self.model = commands, model
        # Threads and memory out here are beyond the sandbox's limits.
        self._places = BoundedSemaphore(_MOST_CALLERS)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):  # the agent hung up
                super().finish_request(request, client_address)
        finally:
            self._places.release()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 120
    _answering = False

    def do_POST(self) -> None:
        path, length = self.path.partition("?")[0], self.headers.get("content-length", "")
        if not (length.isdecimal() and len(length) < 10 and int(length) <= _LARGEST_REQUEST):
            self._refuse(413, "A request must state its length, and be 32 MB at most.")
            return
        data = self.rfile.read(int(length))
        try:
            if command := self.server.commands.get(path):
                text = command().encode(errors="replace")
                self._respond(200, {"content-type": "text/plain; charset=utf-8"}, [text])
            elif path in (MESSAGES, COUNT_TOKENS):
                headers = {k.lower(): v for k, v in self.headers.items() if _is_plain(v)}
                self.server.model.forward(path, headers, data, self._respond)
            else:
                paths = ", ".join([*self.server.commands, MESSAGES])
                self._refuse(404, f"There is only {paths} and {COUNT_TOKENS}.")
        except OptimizerError as error:
            self._refuse(400, error.message)
        except AttemptError as error:
            self._refuse(502, error.message)

    def _refuse(self, status: int, message: str) -> None:
        """In the API's own form, so that the agent's client shows the reason."""
        if not self._answering:  # else, hanging up is all that is left
            kind = "api_error" if status >= 500 else "invalid_request_error"
            body = json.dumps({"type": "error", "error": {"type": kind, "message": message}})
            self._respond(status, {"content-type": "application/json"}, [body.encode()])

    def _respond(self, status: int, headers: Mapping[str, str], body: Iterable[bytes]) -> None:
        self._answering = True
        self.send_response(status)
        for name, value in {**headers, "connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in body:
            self.wfile.write(piece)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _is_plain(value: str) -> bool:
    return value.isascii() and value.isprintable()
