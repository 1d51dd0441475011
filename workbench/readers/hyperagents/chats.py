"""A chat history: one line for each turn, a label and then Python's repr of the text."""

import re
from collections.abc import Iterator

from workbench.model import Message, Role
from workbench.readers.dgm.reprs import readable_arguments, unquote
from workbench.readers.dgm.transcripts import Turn, as_messages, split_transcript

_LINE = re.compile(r"""^([A-Z][\w ]{0,30}): (['"].*)$""", re.M)
# The writer fills this in without escaping, so it is not JSON.
_RESULT = re.compile(r'<json>\s*\{\s*"tool_name": "([^"\n]+)",\s*"tool_input": ([^\n]*),\n')
_OUTPUT_START, _OUTPUT_END = '"tool_output": "', '"\n    }\n    </json>'
_ROLES: dict[str, Role] = {"Input": "user", "Output": "assistant"}


def split_chat(text: str, transcript_id: str) -> tuple[Message, ...]:
    """Text that is no turn becomes a system message, so none is lost. Never raises."""
    text = text.replace("\r\n" if "\n" in text else "\r", "\n")
    if not any(line[1] in _ROLES for line in _LINE.finditer(text)):
        return split_transcript(text, transcript_id).messages  # its DGM baseline logs as DGM does
    return as_messages(_turns(text), transcript_id)


def _turns(text: str) -> Iterator[Turn]:
    position = 0
    for line in _LINE.finditer(text):
        yield Turn("system", text[position : line.start()])
        position = line.end()
        label, said = line[1], unquote(line[2].rstrip())
        if label == "Tool output" and (call := _RESULT.match(said)):
            output = said[call.end() :].lstrip().removeprefix(_OUTPUT_START)
            yield Turn("assistant", readable_arguments(call[2]), call[1])
            yield Turn("tool", output.removesuffix(_OUTPUT_END), call[1])
        elif label in _ROLES:
            yield Turn(_ROLES[label], said)
        else:
            yield Turn("system", f"{label}: {said}")
    yield Turn("system", text[position:])
