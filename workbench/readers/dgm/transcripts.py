"""DGM's three styles of transcript, split into messages, tool calls and their results.

Claude's is one line of repr for a whole conversation. OpenAI's is a log of banners, response
objects and `Tool Used:` blocks. That of models without native tools is `Input:` and `Output:`
around the same blocks. An evolved agent may mix them, and log lines of its own.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from workbench.model import Message, Role
from workbench.readers.dgm.reprs import named_strings, readable_arguments

_MARKER = re.compile(
    r"""^(?:
        (?P<history>\[\{'role':\ .*)
      | (?P<user>={10}\ User\ Instruction\ ={10}$)
      | (?:={10}\ Agent\ Response\ ={10}\n|Tool\ Response:\ )
        (?P<response>(?:\w+\(id=.*(?:\n(?:\{'tool_id':\ .*|None$))?)?)
      | Tool\ Used:\ (?P<tool>.+)\nTool\ Input:\ (?P<call>.*)(?:\nTool\ Result:\ ?)?
      | (?P<error>Error\ in\ (?:get_response|chat_with_agent)\w*:\ .*)
      | (?P<input>Input:\ )
      | (?P<output>Output:\ )
    )""",
    re.M | re.X,
)
# The tool's name is bare, so this is no Python literal.
_CONVERTED_CALL = re.compile(
    r"<tool_use>\n\{'tool_name': '?([^,']*)'?, 'tool_input': (.*)\}\n</tool_use>", re.S
)
_REQUEST = re.compile(r"<tool_use>.*?(?:</tool_use>|\Z)", re.S)
_RESULT = "Tool Result: "
_OPEN, _CLOSE = "<problem_description>", "</problem_description>"
_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "tool": "tool"}


class Turn(NamedTuple):
    role: Role
    text: str
    tool: str | None = None


class Transcript(NamedTuple):
    messages: tuple[Message, ...]
    fault: str | None = None


def split_transcript(text: str, transcript_id: str) -> Transcript:
    """Text that no marker claims becomes a system message, so none is lost. Never raises."""
    text = text.replace("\r\n" if "\n" in text else "\r", "\n")
    markers = list(_markers(text))
    turns = [Turn("system", text[: markers[0].start() if markers else None])]
    for marker, following in zip_longest(markers, markers[1:]):
        rest = text[marker.end() : following.start() if following else None]
        if marker.lastgroup == "output" and following and following.lastgroup == "call":
            rest = _REQUEST.sub("", rest, count=1)  # the call that follows repeats it
        turns += _turns(marker, rest)
    messages = as_messages(turns, transcript_id)
    if messages and not markers:
        return Transcript(messages, "Not in any of DGM's styles, so it is kept as one message.")
    if any(marker["history"] and not marker[0].rstrip().endswith("}]") for marker in markers):
        return Transcript(messages, "A conversation is cut short.")
    return Transcript(messages)


def as_messages(turns: Iterable[Turn], transcript_id: str) -> tuple[Message, ...]:
    spoken = (turn for turn in turns if turn.tool or turn.text.strip())
    return tuple(
        Message(transcript_id, seq, turn.role, turn.text.strip("\n"), turn.tool)
        for seq, turn in enumerate(spoken)
    )


def _markers(text: str) -> Iterator[re.Match[str]]:
    """The markers that the logger wrote, as far as they can be told from the text it quoted."""
    last, manual, position = None, False, 0
    while marker := _MARKER.search(text, position):
        kind, position = marker.lastgroup, marker.end()
        # Tasks and programs print "Input: " and "Output: " too, so these count only in turn.
        if kind == "input" and last not in (None, "output", "history"):
            continue
        if kind == "output" and (not manual or last == "output"):
            continue
        yield marker
        last, manual = kind, kind == "input" or (manual and kind not in ("user", "history"))
        if kind in ("user", "input"):
            position = _past_the_task(text, position)


def _past_the_task(text: str, position: int) -> int:
    """A task may quote a transcript. DGM's prompt puts it between tags."""
    following = _MARKER.search(text, position)
    opened = text.find(_OPEN, position, following.start() if following else position)
    return position if opened < 0 else max(position, text.find(_CLOSE, opened))


def _turns(marker: re.Match[str], rest: str) -> Iterator[Turn]:
    match marker.lastgroup:
        case "user" | "input":
            yield Turn("user", rest)
        case "call":
            yield Turn("assistant", readable_arguments(marker["call"]), marker["tool"])
            if marker.end() > marker.end("call") or rest.strip():
                yield Turn("tool", rest, marker["tool"])
        case "history":
            yield from _history(marker["history"])
            yield Turn("system", rest)
        case "response" if marker["response"]:
            # Its call is logged again when it is run; what the model said is only here.
            response = marker["response"].partition("\n")[0]
            yield from (Turn("assistant", said) for _, said in _said(response))
            yield Turn("system", rest)
        case "response" | "output":
            yield Turn("assistant", rest)
        case _:
            yield Turn("system", marker[0] + rest)


def _said(text: str, *more: str) -> Iterator[tuple[str, str]]:
    return named_strings(text, "text", "content", "reasoning", "refusal", *more)


def _history(line: str) -> Iterator[Turn]:
    role: Role = "system"
    called = None
    for name, text in _said(line, "role"):
        if name == "role":
            role = _ROLES.get(text, "system")
        elif role == "assistant" and (call := _CONVERTED_CALL.fullmatch(text)):
            called = called or call[1]  # of several calls at once, DGM runs the first
            yield Turn(role, readable_arguments(call[2]), call[1])
        elif role == "user" and called and text.startswith(_RESULT):
            yield Turn("tool", text.removeprefix(_RESULT), called)
            called = None
        else:
            yield Turn(role, text)
