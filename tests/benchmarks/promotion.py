"""The promotion test beside a fixed test and the Mongoose study's rule, by simulation.

python -m tests.benchmarks.promotion [ARCHIVE...]

With arena archives, it also measures the pairing correlation in their contests, and its saving.
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import NormalDist

import numpy as np

from workbench.arena.archive import Archive
from workbench.arena.promotion import behaviour
from workbench.arena.settings import Test
from workbench.readers.arena.records import Episode

RUNS, TEST = 40_000, Test()
SPREAD = TEST.noise * 2**0.5
random = np.random.default_rng(1)
SIZE = (RUNS, TEST.most_pairs)


def normal(correlation=0.0):
    return random.normal(0, SPREAD * (1 - correlation) ** 0.5, SIZE)


def all_or_nothing():
    return 2 * TEST.noise * (random.integers(0, 2, SIZE) - random.integers(0, 2, SIZE))


def skewed():
    """Often a little better, now and then far worse: an Auditor that accuses more."""
    return random.choice([-10.0, 2.0], SIZE, p=[1 / 6, 5 / 6])


def row(rule, equal, better, episodes):
    print(f"| {rule} | {equal:.1%} | {better:.1%} | {episodes} |")


def sequential(name, noise):
    equal, half, better = (behaviour(TEST, noise + TEST.gain * part) for part in (0, 0.5, 1))
    episodes = f"{equal.episodes:.0f} / {half.episodes:.0f} / {better.episodes:.0f}"
    row(f"this test, {name}", equal.promoted, better.promoted, episodes)


def fixed(name, pairs, z):
    means = normal()[:, :pairs].mean(axis=1)
    bar = z * SPREAD / pairs**0.5
    row(name, (means > bar).mean(), (means + TEST.gain > bar).mean(), 2 * pairs)


def correlation(folder):
    """Pooled over the Auditor's contests in which both agents' rewards vary."""
    contests = defaultdict(lambda: defaultdict(list))
    for key, step in Archive(folder).steps.items():
        for episode in step.records if key.startswith("contest/auditor") else ():
            assert isinstance(episode, Episode)
            contests[key.split("/")[1]][episode.auditor].append(episode.score)
    sides = [np.array(list(scores.values())) for scores in contests.values()]
    centred = np.hstack([both - both.mean(axis=1, keepdims=True) for both in sides])
    return np.corrcoef(centred)[0, 1], centred.shape[1], centred.std()


def main(folders):
    print("| rule | equal promoted | +1.5 promoted | episodes, at a gain of 0 / 0.75 / 1.5 |")
    print("|---|---|---|---|")
    fixed("keep the best of two batches of 12", 12, 0)
    fixed("a fixed one-sided test", 71, NormalDist().inv_cdf(0.95))
    sequential("normal rewards", normal())
    sequential("all-or-nothing rewards", all_or_nothing())
    sequential("skewed differences", skewed())
    for folder in folders:
        r, pairs, noise = correlation(Path(folder).resolve())
        sequential(f"paired at r = {r:.2f} ({pairs} pairs, SD {noise:.2f})", normal(r))


if __name__ == "__main__":
    main(sys.argv[1:])
