"""What a sandbox adds to a command, beside the bare command in the same run.

python tests/isolation/bench_overhead.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from workbench.errors import SandboxError
from workbench.isolation import Grants, Job, choose_sandbox, find_toolchain

COMMANDS = {"true": 100, "python -c 'import time; time.sleep(0.5)'": 15}


def sandboxes():
    for name in ("bubblewrap", "landlock"):
        os.environ["WORKBENCH_SANDBOX"] = name
        try:
            yield choose_sandbox()
        except SandboxError as error:
            print(error.message, file=sys.stderr)


def run_in(sandbox, job):
    outcome = sandbox.run(job)
    assert outcome.ending == "ok", outcome


def timings(runners, repeats):
    times = {name: [] for name in runners}
    for _ in range(repeats):  # in turn, so that a busy moment falls on all alike
        for name, run in runners.items():
            started = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - started)
    return times


def main():
    for command, repeats in COMMANDS.items():
        tools = find_toolchain([command], None, prefer=Path(sys.executable))
        with tempfile.TemporaryDirectory() as tree:
            job = Job(command, Path(tree), None, tools.environment, Grants(tools.readable))
            bare = partial(subprocess.run, command, shell=True, check=True, env=tools.environment)
            runners = {"bare": bare} | {s.name: partial(run_in, s, job) for s in sandboxes()}
            found = timings(runners, repeats)
        print(command)
        for name, seconds in found.items():
            cells = (
                f"{pick.__name__} {pick(seconds) * 1000:6.1f} ms "
                f"{pick(seconds) / pick(found['bare']):6.2f}×"
                for pick in (min, statistics.median)
            )
            print(f"  {name:<10}", *cells, sep="   ")


if __name__ == "__main__":
    main()
