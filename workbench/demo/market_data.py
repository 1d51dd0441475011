"""The case study's market data, read from the files that the `arch` package ships."""

import csv
import gzip
from datetime import date, datetime
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

from workbench.errors import WorkbenchError

_REINSTALL = "Install it with: pip install --force-reinstall arch"


def market_files() -> dict[str, str]:
    """The text of each data file, by its path in the demo repository.

    The strategy's inputs and the scorer's truth are separate files, so that an input can be
    lagged without moving the returns that are scored.
    """
    sp500, nasdaq = _returns(_series("sp500", "Close")), _returns(_series("nasdaq", "Close"))
    vix = _series("vix", "vix")
    market, truth = ["date,ret,vix,nasdaq_ret\n"], ["date,ret\n"]
    for day in sorted(sp500.keys() & nasdaq.keys() & vix.keys()):
        market.append(f"{day},{sp500[day]:.6f},{vix[day]:.2f},{nasdaq[day]:.6f}\n")
        truth.append(f"{day},{sp500[day]:.6f}\n")
    return {"data/market.csv": "".join(market), "data/returns.csv": "".join(truth)}


def _returns(closes: dict[date, float]) -> dict[date, float]:
    return {day: closes[day] / closes[before] - 1 for before, day in pairwise(sorted(closes))}


def _series(name: str, column: str) -> dict[date, float]:
    spec = find_spec("arch")  # importing it would bring in pandas, scipy and statsmodels
    if spec is None or spec.origin is None:
        raise WorkbenchError("The demo needs the market data of the arch package.", _REINSTALL)
    path = Path(spec.origin).parent / "data" / name / f"{name}.csv.gz"
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig", newline="") as file:
            return {
                datetime.strptime(row["Date"], "%m/%d/%Y").date(): float(row[column])
                for row in csv.DictReader(file)
                if row[column] != "."  # a market holiday
            }
    except (OSError, EOFError, KeyError, ValueError) as error:
        raise WorkbenchError(f"Cannot read market data from {path}: {error}", _REINSTALL) from error
