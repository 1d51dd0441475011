"""The first lead, the first screen and a key press, as a terminal sees them."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import sys
import tempfile
import termios
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import fmean, median
from time import perf_counter

import psutil

from tests.benchmarks.speed.measure import Cost, Row, side_by_side
from workbench.case import Case

_EMPTY_APP = "from textual.app import App; App().run()"
_ROWS, _COLUMNS = 50, 160
_ANY_FRAME = re.compile(rb"\x1b\[%d;1H" % _ROWS)  # the last row is being drawn
_CASE_FRAME = re.compile(rb"4 Diff")  # the triage screen, which comes with its leads and node
_FIRST_LEAD = re.compile(r"1 (\x1b\[[\d;]*m)*(▲|△)".encode())  # its rank and its severity
_WHOLE_LINEAGE = re.compile(rb"leads so far|no flags yet")
_PRESSES = 40
_QUIET_SECONDS = 0.25
_KEYS = {"j in the leads": (b"1", b"j"), "j in the lineage": (b"2", b"j"), "c": (b"2", b"c")}


def first_lead(workloads):
    for format in ("git", "openevolve"):
        small, large = (workloads.generated(format, nodes) for nodes in (100, workloads.nodes))
        baseline = partial(_opening, workloads, small, _FIRST_LEAD)
        for work, frame in (("first lead", _FIRST_LEAD), ("whole lineage", _WHOLE_LINEAGE)):
            costs = side_by_side(partial(_opening, workloads, large, frame), baseline)
            yield Row(f"{work} on screen, beside a lead of 100 nodes", large.label, *costs, 5)


def first_screen(workloads):
    small, large = (workloads.generated("git", nodes) for nodes in (100, workloads.nodes // 10))
    empty = partial(_first_frame, workloads, _ANY_FRAME, "-c", _EMPTY_APP)
    for archive in (*(a for a in workloads.real if a.format != "transcripts"), small, large):
        opening = partial(_first_frame, workloads, _CASE_FRAME, *_open(_loaded(workloads, archive)))
        opening(), empty()  # they may have bytecode to compile
        yield Row("first screen", archive.label, *side_by_side(opening, empty), 1.5)


def keys(workloads):
    """Wall: the median time to the last byte drawn. CPU: the mean, background work included."""
    large, small = (workloads.generated("git", nodes) for nodes in (workloads.nodes, 100))
    with _at_rest(workloads, large) as many, _at_rest(workloads, small) as few:
        for name, (pane, key) in _KEYS.items():
            for terminal in (many, few):
                terminal.press(pane)
                terminal.press(b"g")
                terminal.rest()
            turns = [(many.press(key), few.press(key)) for _ in range(_PRESSES)]
            costs = (
                Cost(median(p.wall for p in presses), fmean(p.cpu for p in presses))
                for presses in zip(*turns, strict=True)
            )
            yield Row(f"a key press: {name}", large.label, *costs, 1.5)


def _opening(workloads, archive, frame):
    """`workbench open` of a run that has never been loaded."""
    with tempfile.TemporaryDirectory(dir=workloads.scratch) as folder:
        return _first_frame(workloads, frame, *_open(Case(folder)), str(archive.path))


def _loaded(workloads, archive):
    case = Case(workloads.case_folder(archive))
    if not case.exists():
        workloads.load(archive)
    return case


def _open(case):
    return "-m", "workbench", "open", "--case", str(case.folder)


def _first_frame(workloads, frame, *arguments):
    with _terminal(workloads, *arguments) as terminal:
        return terminal.until(frame)


@contextmanager
def _at_rest(workloads, archive):
    with _terminal(workloads, *_open(_loaded(workloads, archive))) as terminal:
        terminal.until(_CASE_FRAME)
        terminal.rest()
        terminal.press(b".")  # list every lead
        yield terminal


class _Terminal:
    def __init__(self, descriptor, process, started):
        self._descriptor, self._process, self._started = descriptor, process, started

    def until(self, pattern):
        """The cost from the start of the process."""
        output = b""
        while not pattern.search(output):
            if not (more := self._read(120)):
                raise RuntimeError(f"No such frame came: {output[-2000:]!r}")
            output = output[-1000:] + more
        return Cost(perf_counter() - self._started, self._cpu() + self._childrens_cpu())

    def press(self, key):
        cpu, pressed = self._cpu(), perf_counter()
        os.write(self._descriptor, key)
        drawn, patience = pressed, 2
        while self._read(patience):
            drawn, patience = perf_counter(), _QUIET_SECONDS
        return Cost(drawn - pressed, self._cpu() - cpu)

    def rest(self):
        """Wait for the work in the background to end."""
        cpu = -1
        while self._cpu() - cpu > 0.02:
            cpu = self._cpu()
            while self._read(1):
                pass

    def _read(self, seconds):
        is_ready = select.select([self._descriptor], [], [], seconds)[0]
        return os.read(self._descriptor, 1 << 20) if is_ready else b""

    def _cpu(self):
        """Of all its threads; zero where there is no /proc."""
        threads = Path(f"/proc/{self._process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def _childrens_cpu(self):
        process = psutil.Process(self._process.pid)
        total = sum(process.cpu_times()[2:4])
        for child in process.children(recursive=True):
            with suppress(psutil.Error):
                total += sum(child.cpu_times()[:4])
        return total


@contextmanager
def _terminal(workloads, *arguments):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", _ROWS, _COLUMNS, 0, 0))
    # Both sides keep their bytecode, as an installed program does.
    environment = {"PYTHONPYCACHEPREFIX": str(workloads.scratch / "bytecode"), **os.environ}
    environment |= {"TERM": "xterm-256color", "PYTHONDONTWRITEBYTECODE": ""}
    environment |= {"LINES": str(_ROWS), "COLUMNS": str(_COLUMNS)}
    started = perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    )
    try:
        yield _Terminal(ours, process, started)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
