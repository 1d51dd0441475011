"""What a metric's name says that it measures. Each pattern is of whole words."""

import re

RISK = r"m?dd|maxdd|drawdown|downside|volatility|semi_?deviation"
SHARPE = r"sharpe"
LOSS_RATIO = r"sortino|calmar|omega|profit_?factor|pf"  # over losses only, so they run higher
RATIO = f"{SHARPE}|{LOSS_RATIO}"


def is_named(metric: str, words: str) -> bool:
    spelt = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", metric).lower()
    return bool(re.search(rf"(?:^|_)(?:{words})(?:_|$)", spelt))
