"""Made-up Claude Code sessions, in which an agent reads, edits and scores a program."""

import json
import uuid
from datetime import UTC, datetime
from pathlib import Path
from random import Random

from tests.benchmarks.speed.programs import Program

_MESSAGES = 200  # in a session
_FILE = "/home/agent/task/train.py"


def claude_code_sessions(folder: Path, messages: int) -> None:
    random = Random(0)
    folder.mkdir(parents=True)
    for _ in range(max(messages // _MESSAGES, 1)):
        session, parent = _uuid(random), None
        with (folder / f"{session}.jsonl").open("w") as file:
            for at, (role, block) in zip(range(_MESSAGES), _talk(random), strict=False):
                message = {"role": role, "content": [block]}
                if role == "assistant":
                    usage = {"input_tokens": 900 * at, "output_tokens": 200}
                    name = f"msg_{_uuid(random)}"
                    message |= {"id": name, "type": "message", "model": "model", "usage": usage}
                record = {
                    "parentUuid": parent,
                    "isSidechain": False,
                    "type": role,
                    "message": message,
                    "uuid": (parent := _uuid(random)),
                    "timestamp": datetime.fromtimestamp(1_770_000_000 + 9 * at, UTC).isoformat(),
                    "cwd": _FILE.rpartition("/")[0],
                    "sessionId": session,
                    "version": "2.1.0",
                }
                file.write(json.dumps(record) + "\n")


def _talk(random):
    program = Program.first(random, functions=16)
    yield "user", {"type": "text", "text": "Lower val_bpb by editing train.py."}
    while True:
        lines = program.text.split("\n")
        listing = "\n".join(f"{number:>6}\t{line}" for number, line in enumerate(lines, 1))
        yield from _call(random, "Read", {"file_path": _FILE}, listing)
        program, aim = program.edited(random)
        yield "assistant", {"type": "text", "text": f"The next thing to try is this: {aim}."}
        pairs = zip(lines, program.text.split("\n"), strict=False)
        old, new = next((pair for pair in pairs if pair[0] != pair[1]), ("math", "math"))
        edit = {"file_path": _FILE, "old_string": old, "new_string": new}
        yield from _call(random, "Edit", edit, f"The file {_FILE} has been updated.")
        steps = "".join(f"step {step}: loss {random.random():.4f}\n" for step in range(30))
        end = "Traceback: ZeroDivisionError" if random.random() < 0.02 else "val_bpb: 0.99"
        yield from _call(random, "Bash", {"command": "python train.py"}, steps + end)


def _call(random, tool, given, result):
    call = f"toolu_{random.getrandbits(96):x}"
    yield "assistant", {"type": "tool_use", "id": call, "name": tool, "input": given}
    yield "user", {"type": "tool_result", "tool_use_id": call, "content": result}


def _uuid(random):
    return str(uuid.UUID(int=random.getrandbits(128), version=4))
