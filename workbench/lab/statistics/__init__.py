"""What a table of scores does and does not show. Nothing here runs code or touches a case."""

from workbench.lab.statistics.bootstrap import Statistic, matching_statistic, paired_bootstrap
from workbench.lab.statistics.degeneracy import degenerate
from workbench.lab.statistics.estimates import Estimate, Sample, difference, mean_of
from workbench.lab.statistics.grid import choose_values
from workbench.lab.statistics.shapes import Shape, name_shape
from workbench.lab.statistics.shares import Accountings, accountings

__all__ = [
    "Accountings",
    "Estimate",
    "Sample",
    "Shape",
    "Statistic",
    "accountings",
    "choose_values",
    "degenerate",
    "difference",
    "matching_statistic",
    "mean_of",
    "name_shape",
    "paired_bootstrap",
]
