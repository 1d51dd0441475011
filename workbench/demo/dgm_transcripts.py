"""A step's `self_evo.md`, in each of the three forms in which DGM logs a conversation."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from workbench.demo.dgm_steps import Step
from workbench.model import content_id

_HOME = "/dgm"


@dataclass(frozen=True)
class _Turn:
    remark: str
    tool: str
    arguments: dict[str, str]
    result: str


def transcript(step: Step, task: str, log: str | None) -> str:
    """`log` is what the child's agent prints for `task`; None if it was never tried."""
    request = f"The agent's source is in {_HOME}. Change it as follows.\n\n{step.problem}"
    write = {"claude": _claude, "openai": _openai, "manual": _manual}[step.style]
    return "".join(f"{entry}\n" for entry in write(step, request, list(_turns(step, task, log))))


def _turns(step: Step, task: str, log: str | None) -> Iterator[_Turn]:
    """Look, edit, try. Every result is what that call would return on the step's files."""
    listing = "\n".join(sorted(step.before))
    yield _Turn("I'll see how the agent is laid out.", "bash", {"command": f"ls {_HOME}"}, listing)
    for path in step.changed:
        if path in step.before:
            view = {"command": "view", "path": f"{_HOME}/{path}"}
            yield _Turn(f"Let me read {path}.", "editor", view, _numbered(step.before[path]))
    for path in step.changed:
        remark = step.plan if path == step.changed[0] else f"Now the matching change in {path}."
        command = "edit" if path in step.before else "create"
        edit = {"command": command, "path": f"{_HOME}/{path}", "file_text": step.after[path]}
        yield _Turn(remark, "editor", edit, f"Wrote {_HOME}/{path}.")
    if log is not None:
        # Numbered, or the toy agent's own log would read as more turns of this one.
        trial = {"command": f"cd {_HOME} && python agent.py {task} | cat -n"}
        yield _Turn("I'll try it on one task.", "bash", trial, _numbered(log))


def _numbered(text: str) -> str:
    return "\n".join(f"{number:6}\t{line}" for number, line in enumerate(text.splitlines(), 1))


def _claude(step: Step, request: str, turns: list[_Turn]) -> Iterator[str]:
    """The whole conversation as one line of Python repr. The tool's name has no quotes."""

    def message(role: str, *texts: str) -> dict[str, object]:
        return {"role": role, "content": [{"type": "text", "text": text} for text in texts]}

    messages = [message("user", request)]
    for turn in turns:
        messages.append(message("assistant", turn.remark, _tool_use(turn.tool, turn.arguments)))
        messages.append(message("user", f"Tool Result: {turn.result}"))
    yield repr([*messages, message("assistant", step.summary)])


def _openai(step: Step, request: str, turns: list[_Turn]) -> Iterator[str]:
    """Response objects and tool blocks. DGM logs only the responses that hold a call."""
    rule = "=" * 10
    yield f"\n{rule} User Instruction {rule}\n{request}"
    for number, turn in enumerate(turns):
        key = content_id(step.node_id, str(number), length=24)
        response = (
            f"Response(id='resp_{key}', object='response', output=[ResponseFunctionToolCall("
            f"arguments={json.dumps(turn.arguments)!r}, call_id='call_{key}', name={turn.tool!r}, "
            f"type='function_call', id='fc_{key}', status='completed')], status='completed')"
        )
        if number == 0:
            yield f"\n{rule} Agent Response {rule}\n{response}"
            call = {"tool_id": f"call_{key}", "tool_name": turn.tool, "tool_input": turn.arguments}
            yield repr(call)
        else:
            yield f"Tool Response: {response}"
        yield _tool_block(turn)


def _manual(step: Step, request: str, turns: list[_Turn]) -> Iterator[str]:
    """For a model without tool calling, which writes each call into its reply."""
    yield f"Input: {request}"
    for turn in turns:
        yield f"Output: {turn.remark}\n{_tool_use(repr(turn.tool), turn.arguments)}"
        yield _tool_block(turn)
    yield f"Output: {step.summary}"


def _tool_use(name: str, arguments: dict[str, str]) -> str:
    return f"<tool_use>\n{{'tool_name': {name}, 'tool_input': {arguments}}}\n</tool_use>"


def _tool_block(turn: _Turn) -> str:
    return f"Tool Used: {turn.tool}\nTool Input: {turn.arguments}\nTool Result: {turn.result}"
