"""A load with the flags left out: python -m tests.benchmarks.speed.unflagged CASE PATH [REF]

It prints the wall and CPU seconds of the load alone, without the start of Python.
"""

import sys
import time
from pathlib import Path

from workbench import loading
from workbench.case import Case
from workbench.readers import ReadOptions, read_archive  # noqa: F401  (imports the readers)


def _store(draft, case, run, progress):
    draft.store(run)
    return run.problems


if __name__ == "__main__":
    case, path, *ref = sys.argv[1:]
    assert loading._flag_and_store
    loading._flag_and_store = _store
    wall, cpu = time.perf_counter(), time.process_time()
    loading.load(Case(case), [Path(path)], ReadOptions(*ref))
    print(time.perf_counter() - wall, time.process_time() - cpu)
