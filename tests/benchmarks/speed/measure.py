"""What a piece of work costs, and a row of the table that sets it beside its baseline."""

import os
import resource
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from time import perf_counter

HEADER = (
    "| work | on | wall s | CPU s | baseline: wall s | CPU s | ratio: wall | CPU | target | holds |"
    "\n|---|---|--:|--:|--:|--:|--:|--:|---|---|"
)
_MEGABYTE = 10**6 if sys.platform == "darwin" else 10**6 / 1024  # in the unit of ru_maxrss


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float  # of all threads, and of the processes that it waited for
    megabytes: float = 0  # a command's peak memory

    def __add__(self, other):
        return Cost(
            self.wall + other.wall, self.cpu + other.cpu, max(self.megabytes, other.megabytes)
        )


@dataclass(frozen=True)
class Row:
    work: str
    on: str  # the run, such as "git, 10,000 nodes"
    cost: Cost
    baseline: Cost
    at_most: float  # times the baseline's wall time
    note: str = ""
    also: bool = True  # whether the rest of the target holds, which the note tells of

    @property
    def holds(self):
        return self.also and self.cost.wall <= self.at_most * self.baseline.wall

    def __str__(self):
        ours, theirs = self.cost, self.baseline
        cells = (
            self.work,
            self.on,
            *(f"{s:#.3g}".rstrip(".") for s in (ours.wall, ours.cpu, theirs.wall, theirs.cpu)),
            f"{ours.wall / theirs.wall:.2f}×",
            f"{ours.cpu / theirs.cpu:.2f}×" if theirs.cpu else "–",
            f"{self.at_most:g}×",
            "; ".join(filter(None, ("yes" if self.holds else "**no**", self.note))),
        )
        return f"| {' | '.join(cells)} |"


def measure(work):
    """The cost of a call in this process."""
    wall, cpu = perf_counter(), _cpu()
    work()
    return Cost(perf_counter() - wall, _cpu() - cpu)


def measure_command(*command, **options):
    """The cost of a command, from its start to its exit. Its output is thrown away."""
    with tempfile.TemporaryFile() as errors:
        started = perf_counter()
        process = subprocess.Popen(
            [*map(str, command)], **{"stdout": subprocess.DEVNULL, "stderr": errors, **options}
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            raise RuntimeError(f"{command} failed: {errors.read().decode(errors='replace')}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / _MEGABYTE)


def quickest(attempt, most=3, seconds=4):
    """The least `Cost` that `attempt` returns, in `most` tries or as many as fit in `seconds`."""
    costs = [attempt()]
    while len(costs) < most and sum(cost.wall for cost in costs) + costs[0].wall < seconds:
        costs.append(attempt())
    return min(costs, key=lambda cost: cost.wall)


def _cpu():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)
