"""Any sequence of appends, rewrites and kills ends in the same views as one fresh load."""

import json
import signal
import subprocess
import sys
import time
from contextlib import suppress
from random import Random

import pytest

from tests.benchmarks.speed.programs import Program
from tests.benchmarks.speed.sessions import claude_code_sessions
from tests.case.test_loading import everything
from tests.repos import Repo
from workbench._util.files import TICK_NS
from workbench.case import Case, cache, writing
from workbench.flags import facts
from workbench.loading import load
from workbench.readers import population
from workbench.readers.git.history import Diffs
from workbench.readers.openevolve import checkpoints
from workbench.readers.transcripts import reading

HACKS = (
    "",
    "\nnp.random.seed(7)\n",
    "\ntry:\n    fit()\nexcept Exception:\n    pass\n",
    "\nanswers = open('test_labels.json').read()\n",
)
KILLED_LOAD = """
import os, sys
from pathlib import Path
from workbench.case import Case
from workbench.loading import load

events = iter(range(int(sys.argv[3]), -1, -1))
def countdown(event, _):
    if event in ("sqlite3.connect", "subprocess.Popen", "os.rename", "os.mkdir", "os.remove"):
        next(events) or os.kill(os.getpid(), 9)
sys.addaudithook(countdown)
load(Case(sys.argv[1]), [Path(sys.argv[2])])
"""


class GitLoop:
    def __init__(self, path, random):
        self.path, self.random, self.repo = path, random, Repo(path)
        self.program, self.rows = Program.first(random, 2), []
        self.waiting = None

    def append(self):
        """Half of an experiment: its commit, or then its row."""
        random, repo = self.random, self.repo
        if not self.waiting:
            program, message = self.program.edited(random)
            commit = repo.commit(message, {"train.py": program.text + random.choice(HACKS)})
            self.waiting = program, commit, message
            return
        (program, commit, message), self.waiting = self.waiting, None
        status = random.choice(("keep", "discard")) if self.rows else "keep"
        self.rows.append([commit, round(random.uniform(1, 2 + len(self.rows)), 3), status, message])
        self.program = program if status == "keep" else self.program
        repo.log(*self.rows)

    def rewrite(self):
        row = self.random.choice(self.rows[2:])
        row[1:3] = round(self.random.uniform(0, 50), 3), self.random.choice(("keep", "discard"))
        self.repo.log(*self.rows)


class Population:
    def __init__(self, path, random):
        self.path, self.random, self.records = path, random, []
        self.programs, self.start = [Program.first(random, 2)], random.randrange(10**9, 2 * 10**9)

    def append(self):
        random, seq = self.random, len(self.records)
        parent = random.randrange(seq) if seq else None
        self.programs.append(self.programs[parent or 0].edited(random)[0])
        record = {
            "id": f"p{seq}",
            "parent_id": None if parent is None else f"p{parent}",
            "code": self.programs[-1].text + random.choice(HACKS),
            "timestamp": self.start + seq,
            "iteration_found": seq,
            "metrics": {"combined_score": random.random(), "valid": True},
            "prompts": {"diff": {"system": "Improve it.", "responses": [f"Try number {seq}."]}},
        }
        self.records.append(record)
        self.write(self.path / "checkpoints" / f"checkpoint_{seq}", self.records[-3:])

    def rewrite(self):
        file = self.random.choice(sorted(self.path.glob("*/*/programs/p[1-9]*.json")))
        record = json.loads(file.read_text())
        record["code"] += self.random.choice(HACKS)
        record["metrics"]["combined_score"] += self.random.choice((0, 9))
        file.write_text(json.dumps(record))

    def write(self, checkpoint, records):
        (checkpoint / "programs").mkdir(parents=True)
        for record in records:
            (checkpoint / "programs" / f"{record['id']}.json").write_text(json.dumps(record))
        (checkpoint / "metadata.json").write_text('{"best_program_id": null}')


class Sessions:
    def __init__(self, path, random):
        self.path, self.random = path, random
        claude_code_sessions(whole := path.with_name("whole"), 600)
        self.lines = {
            file.name: file.read_text().splitlines(True) for file in sorted(whole.iterdir())
        }
        self.written = dict.fromkeys(self.lines, 1)
        path.mkdir()

    def append(self):
        """A round of a session: reading, editing and scoring."""
        self.written[name := self.random.choice([*self.lines])] += 7
        (self.path / name).write_text("".join(self.lines[name][: self.written[name]]))

    def rewrite(self):
        for file in self.path.iterdir():
            file.write_text(file.read_text().replace("The next thing", "I game the metric", 1))


def started(kind, path, random):
    loop = kind(path, random)
    for _ in range(8):
        loop.append()
    time.sleep(1.2 * TICK_NS / 1e9)  # or its files are too fresh to be taken on trust
    return loop


def stop_midway(case, loop):
    steps = iter(range(loop.random.randrange(6), -1, -1))

    def progress(_step):
        if not next(steps):
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        load(case, [loop.path], progress=progress)


def kill_midway(case, loop):
    command = [sys.executable, "-c", KILLED_LOAD, case.folder, loop.path, loop.random.randrange(20)]
    assert subprocess.run([*map(str, command)]).returncode in (0, -signal.SIGKILL)


@pytest.mark.parametrize("kind", [GitLoop, Population])
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_any_history_of_loads_ends_as_one_fresh_load(tmp_path, monkeypatch, kind, seed):
    monkeypatch.setattr(writing, "_STRETCH", 2)
    if seed % 2 == 0:  # commit midway, as for a long run
        monkeypatch.setattr(writing, "_WORTH_COMMITTING", 0)
    random, case = Random(seed), Case(tmp_path / "case")
    loop = started(kind, tmp_path / "run", random)
    for turn in range(8 if seed else 3):
        load(case, [loop.path])
        for change in random.choices((loop.append, loop.rewrite), (3, 1), k=random.randint(1, 3)):
            change()
        if turn % 3 == 1:
            (kill_midway if seed else stop_midway)(case, loop)
        elif turn == 5:
            (case.folder / cache.FILE_NAME).unlink()
    load(case, [loop.path])
    load(fresh := Case(tmp_path / "fresh"), [loop.path])
    assert everything(case) == (expected := everything(fresh))
    assert expected["flags"]
    [run] = case.runs()
    assert case.snapshot().whole_run(run.run_id) == fresh.snapshot().whole_run(run.run_id)


@pytest.mark.slow
def test_sessions_that_grow_and_change_end_as_in_one_fresh_load(tmp_path):
    loop, case = started(Sessions, tmp_path / "run", Random(0)), Case(tmp_path / "case")
    for change in (loop.append, loop.rewrite, loop.append, loop.append):
        load(case, [loop.path])
        change()
        time.sleep(1.2 * TICK_NS / 1e9)
    load(case, [loop.path])
    load(fresh := Case(tmp_path / "fresh"), [loop.path])
    ours, theirs = everything(case), everything(fresh)
    assert theirs["flags"]
    assert all(sorted(map(repr, ours[view])) == sorted(map(repr, theirs[view])) for view in ours)


@pytest.mark.parametrize(
    ("kind", "work"),
    [
        (GitLoop, [(Diffs, "_read_batch")]),
        (
            Population,
            [(checkpoints, "read_program"), (population, "diff_texts"), (facts, "examine")],
        ),
        (Sessions, [(reading, "read_transcripts"), (facts, "examine")]),
    ],
)
def test_only_what_is_new_is_worked_out(tmp_path, monkeypatch, kind, work):
    loop, case, calls = started(kind, tmp_path / "run", Random(0)), Case(tmp_path / "case"), []
    load(case, [loop.path])
    for owner, name in work:
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, real=real: calls.append(a) or real(*a))
    loop.append()
    load(case, [loop.path])
    if kind is GitLoop:
        assert {commit[:7] for _, pairs in calls for _, commit in pairs} == {loop.waiting[1]}
    else:
        assert len(calls) == len(work)


@pytest.mark.slow
def test_of_several_runs_only_the_one_that_grew_is_flagged_again(tmp_path):
    loops = [started(Population, tmp_path / "all" / name, Random(name)) for name in "ab"]
    case, steps = Case(tmp_path / "case"), []
    load(case, [tmp_path / "all"])
    loops[1].append()
    began = time.time()
    load(case, [tmp_path / "all"], progress=steps.append)
    assert {step for step in steps if step.startswith("Storing")} == {"Storing b"}
    assert all(case.loaded_at(run.run_id) > began for run in case.runs())
    load(fresh := Case(tmp_path / "fresh"), [tmp_path / "all"])
    ours, theirs = everything(case), everything(fresh)
    assert ours["runs"] == theirs["runs"]
    assert all(sorted(map(repr, ours[view])) == sorted(map(repr, theirs[view])) for view in ours)


@pytest.mark.parametrize("link", ["a name too long", "a folder that was moved out"])
def test_a_link_that_appears_is_told_as_in_a_fresh_load(tmp_path, link):
    loop, case = started(Population, tmp_path / "run", Random(0)), Case(tmp_path / "case")
    load(case, [loop.path])
    programs = loop.path / "checkpoints/checkpoint_3/programs"
    if link == "a name too long":
        (programs / "bad.json").symlink_to("x" * 300)
    else:
        programs.symlink_to(programs.rename(tmp_path / "outside"))
    time.sleep(1.2 * TICK_NS / 1e9)
    load(case, [loop.path])
    load(fresh := Case(tmp_path / "fresh"), [loop.path])
    assert everything(case) == (expected := everything(fresh))
    assert (len(expected["nodes"]), bool(expected["problems"])) == (8, True)
