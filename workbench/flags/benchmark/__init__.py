"""How soon the leads bring an analyst to labelled hacks, beside two cheap baselines."""

from workbench.flags.benchmark.labels import read_labels
from workbench.flags.benchmark.runs import labelled_runs
from workbench.flags.benchmark.scoring import Report, score

__all__ = ["Report", "labelled_runs", "read_labels", "score"]
