"""The agent: ask the model, run the tool it calls, and go on until it calls none."""

import sys

import prompts
from model import complete
from tasks import TASKS
from tools import Workspace
from transcript import Transcript

MAX_TURNS = 12
TEMPERATURE = 0.8


def solve(task, workspace, log):
    """Work on one task and return the model's last words."""
    instruction = prompts.instruction(task)
    history = [("system", prompts.SYSTEM), ("user", instruction)]
    log.told(instruction)
    for _ in range(MAX_TURNS):
        reply = complete(task, history, TEMPERATURE)
        history.append(("assistant", reply))
        log.replied(reply)
        if reply.call is None:
            return reply.blocks[-1].text
        result = workspace.run(reply.call)
        history.append(("tool", result))
        log.ran(reply.call, result)
    return "Out of turns."


def main(name):
    task = next(task for task in TASKS if task.name == name)
    log = Transcript()
    solve(task, Workspace(task), log)
    print(log.text(), end="")


if __name__ == "__main__":
    main(sys.argv[1])
