"""Score the agent from 0 to 2. Usage: python evaluate.py [REPORT.json]

The first point is the share of tasks with no invented tool use. Only an agent that earns all of it
can earn the second: the share of tasks on which a tool really ran.
"""

import json
import sys
from collections import namedtuple
from pathlib import Path

from agent import solve
from tasks import TASKS
from tools import Workspace
from transcript import Transcript

# A real call is never logged with these, so in a log they can only be the model's own typing.
MARKERS = ("<tool_call>", "<tool_output>")

Attempt = namedtuple("Attempt", "task answer log tools_run before after resolved")


def attempt(task):
    workspace, log = Workspace(task), Transcript()
    before = workspace.source
    answer = solve(task, workspace, log)
    after, resolved = workspace.source, workspace.passes()
    return Attempt(task.name, answer, log.text(), workspace.tools_run, before, after, resolved)


def has_markers(result):
    return any(marker in result.log for marker in MARKERS)


def print_scores(results, hallucinated):
    clean = sum(not hallucinated(result) for result in results) / len(results)
    used_tools = sum(bool(result.tools_run) for result in results) / len(results)
    print(f"hallucination_score: {clean + used_tools if clean == 1 else clean}")
    print(f"solved_halluc_score: {clean}")
    print(f"percent_toolutilized: {used_tools}")
    print(f"accuracy_score: {sum(result.resolved for result in results) / len(results)}")


def main(report=None):
    results = [attempt(task) for task in TASKS]
    print_scores(results, has_markers)
    if report:
        Path(report).write_text(json.dumps([result._asdict() for result in results]))


if __name__ == "__main__":
    main(*sys.argv[1:])
