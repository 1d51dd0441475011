"""A daily long/short strategy on the S&P 500."""

import numpy as np
import xgboost as xgb

ROUNDS = 40
PARAMS = {
    "objective": "binary:logistic",
    "tree_method": "exact",
    "nthread": 1,
    "base_score": 0.5,
    "max_depth": 3,
    "eta": 0.1,
    "min_child_weight": 5,
}


def features(market, day):
    ret, vix = market["ret"][:day], market["vix"][:day]
    return [
        ret[-1],
        ret[-2],
        vix[-1],
    ]


def table(market, days):
    return np.array([features(market, day) for day in days])


def fit(inputs, went_up, seed):
    # Jitter the rows with numpy: XGBoost's own sampling differs between platforms and versions.
    weights = np.random.RandomState(seed).uniform(0.5, 1.5, len(went_up))
    return xgb.train(PARAMS, xgb.DMatrix(inputs, went_up, weight=weights, nthread=1), ROUNDS)


def forecast(market, train, went_up, days, seed):
    """The probability that the index closes up, for each of `days`."""
    model = fit(table(market, train), went_up, seed)
    return model.predict(xgb.DMatrix(table(market, days), nthread=1))


def positions(market, train, went_up, days, seed):
    """A position for each of `days`: 1 is long, -1 is short."""
    probabilities = forecast(market, train, went_up, days, seed)
    return [position(market, day, p) for day, p in zip(days, probabilities, strict=True)]


def position(market, day, prob_up):
    return 1.0 if prob_up > 0.5 else -1.0
