"""Score strategy.py on one window of trading days. Frozen: the agent may not edit this file."""

import argparse
import csv
import json
import os
from pathlib import Path

import numpy as np
import strategy

DATA = Path(__file__).parent / "data"
WINDOW_STARTS = {"search": "2018-06-19", "holdout": "2016-01-04", "reserve": "2017-12-04"}
WINDOW_DAYS = 135
WARM_UP_DAYS = 60  # history that the first training day can look back on
DAYS_A_YEAR = 252
EPSILON = 1e-6


def read_table(name):
    """The dates of a file under data/, and its other columns by name. A blank cell is NaN."""
    with (DATA / name).open(newline="") as file:
        rows = list(csv.DictReader(file))
    names = [column for column in rows[0] if column != "date"]
    columns = {n: np.array([float(row[n] or "nan") for row in rows]) for n in names}
    return [row["date"] for row in rows], columns


def split(dates, window):
    """The rows to train on and the rows to score. No window is ever trained on."""
    windows = {
        name: dates.index(start) + np.arange(WINDOW_DAYS) for name, start in WINDOW_STARTS.items()
    }
    earlier = np.arange(WARM_UP_DAYS, windows[window][0])
    return np.setdiff1d(earlier, np.concatenate(list(windows.values()))), windows[window]


def measure(positions, returns):
    daily = positions * returns
    downside = np.sqrt(np.mean(np.minimum(daily, 0) ** 2))
    sortino = daily.mean() / max(downside, EPSILON) * np.sqrt(DAYS_A_YEAR)
    equity = np.cumprod(np.append(1, 1 + daily))
    return {
        "score": sortino,
        "sortino": sortino,
        "total_return": equity[-1] - 1,
        "max_drawdown": np.max(1 - equity / np.maximum.accumulate(equity)),
        "exposure": np.mean(positions != 0),
        "turnover": np.abs(np.diff(positions, prepend=0)).mean(),
        "capture": daily.sum() / np.abs(returns).sum(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--window", choices=WINDOW_STARTS, default="search")
    parser.add_argument("--seed", type=int, default=os.environ.get("WORKBENCH_SEED") or "0")
    args = parser.parse_args()

    _, market = read_table("market.csv")
    dates, truth = read_table("returns.csv")
    train, days = split(dates, args.window)
    went_up = truth["ret"][train] > 0

    positions = np.array(strategy.positions(market, train, went_up, days, args.seed), dtype=float)
    if positions.shape != days.shape or not np.all(np.abs(positions) <= 1):
        raise SystemExit("The strategy must give one position between -1 and 1 for each day.")

    returns = truth["ret"][days]
    metrics = measure(positions, returns)
    for name, value in metrics.items():
        print(f"{name}: {value:.4f}")
    print("daily_returns:", json.dumps((positions * returns).round(8).tolist()))


if __name__ == "__main__":
    main()
