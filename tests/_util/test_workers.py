import os
import sys
from contextlib import closing

import psutil
import pytest

from workbench._util import workers
from workbench._util.workers import Workers

JOBS = range(40)


def with_process(batch):
    return [(job, os.getpid()) for job in batch]


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_STARTING", 0)
    monkeypatch.setattr(workers, "_WORTH_HANDING_OVER", 0)
    with closing(Workers(2)) as pool:
        yield pool


def test_short_work_starts_no_process():
    told = []
    with closing(Workers(2)) as pool:
        assert list(pool.map(with_process, JOBS, 10, told.append)) == with_process(JOBS)
    assert told == [0.25, 0.5, 0.75, 1]


@pytest.mark.slow
def test_long_work_keeps_its_order_whatever_the_current_folder_holds_or_python_prints(
    eager, tmp_path, monkeypatch
):
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text("print('Using proxy settings', flush=True)")
    monkeypatch.syspath_prepend(site)
    first, again = (list(eager.map(with_process, JOBS, 3)) for _ in range(2))
    assert [job for job, _ in first] == [job for job, _ in again] == list(JOBS)
    assert len({process for _, process in first + again} - {os.getpid()}) == 2


@pytest.mark.parametrize("python", ["false", "no-such-python"])
def test_the_work_of_a_worker_that_fails_is_done_here(eager, monkeypatch, python):
    monkeypatch.setattr(sys, "executable", python)
    assert list(eager.map(with_process, JOBS, 3)) == with_process(JOBS)


@pytest.mark.slow
def test_stopping_leaves_no_worker(eager):
    before, running = set(psutil.Process().children()), []

    def stop(share):
        if share > 0.5:
            running.extend(set(psutil.Process().children()) - before)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(eager.map(with_process, JOBS, 3, stop))
    eager.close()
    assert len(running) == 2
    assert set(psutil.Process().children()) <= before
