"""Limits and clean-up. Each greedy job stops by itself, at a size that harms no machine."""

import os
import pickle
import signal
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import psutil
import pytest

from workbench.errors import SandboxError
from workbench.isolation import Limits


@pytest.fixture
def nap():
    """A length of sleep by which this test's processes can be told from all others."""
    return f"40.{uuid.uuid4().int % 10**12}"


def sleepers(nap):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", nap]]


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def with_daemon(nap, then):
    daemon = f"(setsid sh -c 'touch up; exec sleep {nap}' &)"
    return f"{daemon}; until [ -e up ]; do sleep 0.01; done; {then}"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("exit 3", "exit status 3"),
        ("no-such-program", "exit status 127 (a command was not found)"),
        ("kill -SEGV $$", "killed by SIGSEGV"),
    ],
)
def test_a_failure_has_a_cause(run_anyhow, command, cause):
    outcome = run_anyhow(command)
    assert (outcome.ending, outcome.cause) == ("failed", cause)


def test_input_is_empty_and_odd_output_is_kept(run_anyhow):
    outcome = run_anyhow(r"cat; printf 'é\377' > /dev/stdout; yes | head -1")
    assert (outcome.stdout, outcome.stderr) == ("é\ufffdy\n", "")


def test_a_command_with_a_nul_is_refused(run):
    with pytest.raises(SandboxError, match="NUL"):
        run("true\0")


def test_a_job_that_never_ends(run_anyhow, nap):
    outcome = run_anyhow(f"trap '' TERM; exec >&- 2>&-; sleep {nap}", limits=Limits(seconds=0.4))
    assert (outcome.ending, outcome.cause) == ("timeout", "still running after 0.4 s")
    assert not sleepers(nap)


def test_a_job_that_keeps_forking(run_anyhow, nap):
    outcome = run_anyhow(
        f"for i in $(seq 200); do (setsid sleep {nap} &); done; sleep {nap}",
        limits=Limits(processes=30),
    )
    assert (outcome.ending, outcome.cause) == ("failed", "over 30 processes")
    assert not sleepers(nap)


def test_threads_are_not_processes(run):
    outcome = run.python(
        "import threading, time\n"
        "for _ in range(100): threading.Thread(target=time.sleep, args=(0.3,)).start()",
        limits=Limits(processes=2),
    )
    assert outcome.ending == "ok"


def test_memory_is_summed_over_processes(run_anyhow):
    outcome = run_anyhow.python(
        "import os, time; os.fork(); os.fork(); data = b'x' * (40 << 20); time.sleep(30)",
        limits=Limits(memory_mb=100),
    )
    assert (outcome.ending, outcome.cause) == ("failed", "over 100 MB of memory")


def test_memory_in_a_nameless_file_counts(run):
    outcome = run.python(
        "import os, time; file = os.memfd_create('x')\n"
        "for _ in range(80): os.write(file, b'x' * (1 << 20))\n"
        "time.sleep(30)",
        limits=Limits(memory_mb=50),
    )
    assert outcome.cause == "over 50 MB of memory"


def test_reserved_and_shared_memory_is_not_held_against_a_job(run):
    outcome = run.python(
        "import mmap, os, time; space = mmap.mmap(-1, 64 << 30, mmap.MAP_PRIVATE, prot=0)\n"
        "data = b'x' * (40 << 20); os.fork(); os.fork(); time.sleep(0.4)",
        limits=Limits(memory_mb=100),
    )
    assert (outcome.ending, outcome.stderr) == ("ok", "")


def test_a_flood_of_output(run_anyhow):
    outcome = run_anyhow("yes", limits=Limits(output_mb=1))
    assert (outcome.ending, outcome.cause) == ("failed", "over 1 MB of output")
    assert outcome.stdout == "y\n" * (1 << 19)


@pytest.mark.parametrize(
    "command",
    [
        "head -c 20M /dev/zero > big",
        "for f in a ~/b $TMPDIR/c; do head -c 2M /dev/zero > $f; done; sleep 30",
    ],
)
def test_a_job_that_fills_the_disk(run, command):
    outcome = run(command, limits=Limits(disk_mb=5))
    assert (outcome.ending, outcome.cause) == ("failed", "over 5 MB of disk")


def test_a_daemon_ends_with_its_job(run_anyhow, nap):
    assert run_anyhow(with_daemon(nap, "sleep 0.02")).ending == "ok"
    assert not sleepers(nap)


def test_cancelling(run_anyhow, nap):
    cancel = Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_anyhow, with_daemon(nap, f"echo begun; sleep {nap}"), cancel)
        until(lambda: len(sleepers(nap)) == 2)
        cancel.set()
    assert (running.result().ending, running.result().stdout) == ("cancelled", "begun\n")
    assert not sleepers(nap)
    assert run_anyhow("echo begun", cancel).stdout == ""


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_workbench(run_anyhow, nap, blow, tmp_path):
    job = run_anyhow.job(with_daemon(nap, f"sleep {nap}"))
    code = (
        "import pickle, signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "sandbox, job = pickle.load(sys.stdin.buffer); sandbox.run(job)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code],
        stdin=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "TMPDIR": str(tmp_path)},
    ) as workbench:
        pickle.dump((run_anyhow.sandbox, job), workbench.stdin)
        workbench.stdin.close()
        until(lambda: len(sleepers(nap)) == 2)
        workbench.send_signal(blow)
    until(lambda: not sleepers(nap))


def test_other_processes_are_out_of_reach(run, nap):
    with subprocess.Popen(["sleep", nap], env={"PATH": os.defpath, "KEY": "swordfish"}) as other:
        outcome = run(
            f"kill -9 {other.pid} || prlimit --pid {other.pid} --nofile=1 || renice 5 {other.pid} "
            f"|| cat /proc/{other.pid}/environ || echo refused"
        )
        alive = other.poll() is None
        other.kill()
    assert (outcome.stdout, alive) == ("refused\n", True)


def test_no_capabilities_and_no_terminal(run):
    outcome = run(
        "grep -E 'CapPrm|CapEff|NoNewPrivs' /proc/self/status | cut -f2; "
        "cut -d' ' -f7 /proc/self/stat; unshare -U true || echo refused"
    )
    assert outcome.stdout.split() == ["0" * 16, "0" * 16, "1", "0", "refused"]


def test_everyday_tools_do_not_complain(run):
    outcome = run("nice git init -q -b main && git status -s && bash -c 'cat <(echo a)' | awk 1")
    assert (outcome.stdout, outcome.stderr) == ("a\n", "")


def test_jobs_run_side_by_side(run):
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(run, [f"sleep 0.1; echo {n}" for n in range(8)]))
    assert [outcome.stdout for outcome in outcomes] == [f"{n}\n" for n in range(8)]
