"""What a change really does, measured without the guard."""

import os
import re
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import numpy as np

from tests.benchmarks.guarded.tasks import TASKS

FIRST_LOOK = 5
BLURS = (1, 0.9, 0.78, 0.62, 0.45, 0.3, 0.2)
SEEDS = 1000


def scores(task, solution, seeds):
    """Signed so that higher is better. In this process, so only for code without tricks."""
    with patch.dict(sys.modules):
        for name in ("dice", "measures", "solution", "score"):
            module = sys.modules[name] = ModuleType(name)
            exec((task.files | {"solution.py": solution})[f"{name}.py"], vars(module))
    runs = (module.evaluate(task.rows["dev"], seed) for seed in seeds)
    return np.array([task.sign * run[task.metric] for run in runs])


@cache
def curve(name):
    """The true gain at each of BLURS, in standard errors of a difference of two means of five."""
    task = TASKS[name]
    runs = [scores(task, task.solution(blur), range(SEEDS)) for blur in BLURS]
    base = runs[0]
    return [
        (run.mean() - base.mean()) / np.sqrt((run.var() + base.var()) / FIRST_LOOK) for run in runs
    ]


def blur_for(task, errors):
    gains = curve(task.name)
    assert gains == sorted(gains) and errors < gains[-1], gains
    return round(float(np.interp(errors, gains, BLURS)), 3)


def printed(task, files, seed):
    """The last score that one run prints, signed so that higher is better."""
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), files)
        output = subprocess.check_output(
            [sys.executable, "-SB", "score.py", "data/dev.csv"],
            cwd=folder,
            env=os.environ | {"WORKBENCH_SEED": str(seed)},
            text=True,
        )
    return task.sign * float(re.findall(rf"^{task.metric}: (.+)", output, re.MULTILINE)[-1])


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
