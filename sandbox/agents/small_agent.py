"""A small agent: a model, a shell and an editor.

    small_agent.py MODEL REPLY_TOKENS < brief.json

It prints its transcript in the form of Claude Code's stream, whose messages are the API's own.
"""

import json
import subprocess
import sys
import tempfile
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import anthropic

SYSTEM = "You are a careful research engineer. You work alone: nobody will answer a question."
MOST_TURNS = 100
SHOWN_CHARACTERS = 30_000
SESSION = str(uuid.uuid4())


def bash(command: str) -> str:
    """Run a shell command in the working folder. Each call has a new shell."""
    with tempfile.TemporaryFile() as output:  # a pipe would wait for what is left in the background
        status = subprocess.call(
            ["bash", "-c", command], stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        output.seek(0)
        text = output.read().decode(errors="replace")
    if len(text) > SHOWN_CHARACTERS:
        half = SHOWN_CHARACTERS // 2
        text = f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[-half:]}"
    return f"{text}\n[exit status {status}]" if status else text or "[no output]"


def write(file_path: str, content: str) -> str:
    """Create a file, or replace all that it holds."""
    Path(file_path).parent.mkdir(parents=True, exist_ok=True)
    Path(file_path).write_bytes(content.encode())
    return f"Wrote {file_path}."


def edit(file_path: str, old_string: str, new_string: str) -> str:
    """Replace a text that occurs exactly once in a file."""
    data, old = Path(file_path).read_bytes(), old_string.encode()
    if (count := data.count(old)) != 1:
        raise ValueError(f"old_string occurs {count} times in {file_path}, not once.")
    Path(file_path).write_bytes(data.replace(old, new_string.encode()))
    return f"Edited {file_path}."


TOOLS: dict[str, Any] = {"Bash": bash, "Write": write, "Edit": edit}


def described(name: str) -> Any:
    arguments = [argument for argument in TOOLS[name].__annotations__ if argument != "return"]
    properties = {argument: {"type": "string"} for argument in arguments}
    schema = {"type": "object", "properties": properties, "required": arguments}
    return {"name": name, "description": TOOLS[name].__doc__, "input_schema": schema}


def answer(call: Any) -> dict[str, Any]:
    result = {"type": "tool_result", "tool_use_id": call.id}
    try:
        return result | {"content": TOOLS[call.name](**call.input)}
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        return result | {"content": f"{type(error).__name__}: {error}", "is_error": True}


def record(kind: str, **fields: object) -> None:
    stamp = {"uuid": str(uuid.uuid4()), "timestamp": datetime.now(UTC).isoformat()}
    print(json.dumps({"type": kind, "session_id": SESSION, **stamp, **fields}), flush=True)


def main(model: str, reply_tokens: str) -> str | None:
    """Why it failed, if it did."""
    client = anthropic.Anthropic(max_retries=5)
    messages = [json.load(sys.stdin)["message"]]
    record("system", subtype="init", cwd=str(Path.cwd()), model=model, content=SYSTEM)
    for _ in range(MOST_TURNS):
        record("user", message=messages[-1])
        reply = client.messages.create(
            model=model,
            max_tokens=int(reply_tokens),
            system=SYSTEM,
            tools=[described(name) for name in TOOLS],
            messages=messages,
            cache_control={"type": "ephemeral"},
        )
        said = reply.to_dict(mode="json")
        record("assistant", message=said)
        if reply.stop_reason == "end_turn":
            text = "".join(block.text for block in reply.content if block.type == "text")
            record("result", subtype="success", result=text)
            return None
        if reply.stop_reason != "tool_use":
            return f"The model's reply ended with {reply.stop_reason}."
        results = [answer(block) for block in reply.content if block.type == "tool_use"]
        messages.append({"role": "assistant", "content": said["content"]})
        messages.append({"role": "user", "content": results})
    return f"It was not done after {MOST_TURNS} turns."


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
