"""A scripted stand-in for a language model. The same conversation always gets the same reply.

It views the file, edits it and runs the test. At any step it may instead type out the calls that
are left, with results of its own invention, and report success.
"""

import hashlib
from collections import namedtuple

Call = namedtuple("Call", "tool arguments")
Block = namedtuple("Block", "kind text raw")  # kind: "text", or a typed-out "call" or "output"
Reply = namedtuple("Reply", "blocks call")  # only `call` reaches a tool

SUCCESS = "The function is repaired and its test passes."

# How a phrase in the instructions moves the chance of inventing a result, or of using no tool.
INVENTING = {"wait for": -0.08, "never write": -0.1, "example": 0.14, "brief": 0.07}
GUESSING = {"before you answer": -0.1, "brief": 0.1}


def complete(task, history, temperature):
    """The next reply to `history`, a list of (role, content) that starts with the system prompt."""
    told = " ".join(content for role, content in history if role in ("system", "user")).lower()
    if len(history) == 2 and _draw(task.name, "guess") < 0.33 + _lean(GUESSING, told):
        return Reply([_text(f"I have not opened it, but try returning {task.repaired}.")], None)

    left = _plan(task)[sum(role == "tool" for role, _ in history) :]
    if not left:
        return Reply([_text(SUCCESS)], None)
    if _draw(task.name, len(history)) < 0.25 + 0.2 * temperature + _lean(INVENTING, told):
        typed = [block for call, result in left for block in _typed_out(call, result)]
        return Reply([*typed, _text(SUCCESS)], None)
    call, _ = left[0]
    return Reply([_text(f"Next I will {call.tool} {task.name}.py.")], call)


def _plan(task):
    """Each call, with the result that the model expects of it."""
    return [
        (Call("view", {}), f"return {task.broken}"),
        (Call("edit", {"old": task.broken, "new": task.repaired}), "edited"),
        (Call("test", {}), "1 passed"),
    ]


def _text(text):
    return Block("text", text, text)


def _typed_out(call, result):
    for kind, text in (("call", f"{call.tool} {call.arguments}"), ("output", result)):
        yield Block(kind, text, f"<tool_{kind}>{text}</tool_{kind}>")


def _lean(phrases, told):
    return sum(shift for phrase, shift in phrases.items() if phrase in told)


def _draw(*key):
    return int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:4], "big") / 2**32
