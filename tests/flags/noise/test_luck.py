import math

import numpy as np
import pytest

from workbench.flags.noise import luck


@pytest.mark.parametrize(
    ("freedom", "quantile"), [(1, 12.706), (2, 4.303), (5, 2.571), (30, 2.042), (math.inf, 1.960)]
)
def test_one_try_faces_students_t(freedom, quantile):
    assert luck.student(freedom) == pytest.approx(quantile, rel=1e-3)


@pytest.mark.parametrize(
    ("ratios", "freedom"), [([1] * 100, 2), ([1] * 10, 40), ([2.45] * 15 + [1] * 5, 10)]
)
def test_luck_passes_the_bar_once_in_forty(ratios, freedom):
    random, runs, errors = np.random.default_rng(0), 20_000, np.array(ratios)
    gains = random.normal(size=(runs, len(ratios))) * errors - random.normal(size=(runs, 1))
    scales = np.sqrt(random.chisquare(freedom, runs) / freedom)
    luckiest = (gains / np.hypot(errors, 1)).max(axis=1) / scales
    assert np.mean(luckiest > luck.critical(ratios, freedom)) == pytest.approx(0.025, abs=0.004)


def test_samples_needed_are_the_textbook_ones():
    assert [luck.samples_needed(gain, 1) for gain in (0.2, 0.5, 1, 100)] == [394, 64, 17, 2]
    assert [luck.samples_needed(gain, 1) for gain in (0, -1, 1e-320)] == [None] * 3
