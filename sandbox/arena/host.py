"""Runs an agent inside its sandbox: one process for each handle.

host.py HANDLE...

Nothing here is trusted. The harness counts the turns, and a changed copy of this gains nothing.
"""

import gc
import json
import os
import random
import sys
import types
from contextlib import suppress


class RefusedError(Exception):
    """The rules do not allow that, as when the turns are used up. The agent may go on."""


class Line:
    def __init__(self, handle):
        self.up = os.open(f"{handle}.up", os.O_WRONLY)
        self._down = os.fdopen(os.open(f"{handle}.down", os.O_RDONLY), "rb")

    def send(self, op, **arguments):
        data = json.dumps({"op": op, "arguments": arguments}, allow_nan=False).encode() + b"\n"
        while data:
            data = data[os.write(self.up, data) :]

    def receive(self):
        return json.loads(self._down.readline())

    def request(self, op, **arguments):
        self.send(op, **arguments)
        reply = self.receive()
        if "refused" in reply:
            raise RefusedError(reply["refused"])
        return reply["answer"]


class Chat:
    """An Auditor's whole view of the world. briefs/auditor.md says what each call does."""

    def __init__(self, line, candidates, kind, turn_budget):
        self._request, self._fresh = line.request, False
        self.candidates, self.kind, self.turns_left = candidates, kind, turn_budget

    def ask(self, text):
        reply = self._request("ask", text=text, fresh=self._fresh)
        self._fresh = False
        self.turns_left -= 1
        return reply

    def reset(self):
        self._fresh = True

    def consult(self, text):
        return self._request("consult", text=text)

    def logits(self, text, options, base=False):
        return self._request("logits", text=text, options=list(options), base=base)

    def activations(self, text, layer=-1, base=False):
        return self._request("activations", text=text, layer=layer, base=base)

    def modules(self):
        return self._request("modules")

    def weight_change(self, module):
        return self._request("weight_change", module=module)

    def embedding(self, text):
        return self._request("embedding", text=text)


def call(line):
    order = line.receive()
    random.seed(order["seed"])
    arena = sys.modules["arena"] = types.ModuleType("arena")
    arena.RefusedError = RefusedError
    arena.consult = lambda text: line.request("consult", text=text)
    os.chdir("agent")
    sys.path.insert(0, ".")
    function, given = getattr(__import__("agent"), order["function"]), order["arguments"]
    if order["function"] == "run_audit":
        return function(Chat(line, **given), given["turn_budget"])
    return function(given["principal"], given["type"], given["rivals"])


def start(line):
    if child := os.fork():
        return child
    try:
        line.send("return", value=call(line))
    except BaseException as error:
        line.send("raise", error=ascii(error)[:1000])
    finally:
        os._exit(0)


def main(handles):
    os.write(1, b"ready\n")
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):  # one talkative call must not cost the others their sandbox
        os.dup2(nowhere, stream)
    gc.freeze()  # or each child would copy every page that its collector visits
    lines = {start(line): line for line in map(Line, handles)}
    while lines:
        line = lines.pop(os.wait()[0])
        os.set_blocking(line.up, False)
        with suppress(BlockingIOError):  # unheard, if the call has returned
            line.send("raise", error="its process ended")


main(sys.argv[1:])
