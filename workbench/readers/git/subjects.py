"""A score log made from commit messages, for a history that keeps no other."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from workbench.readers.git.history import Commit
from workbench.readers.scorelog import Row, ScoreLog
from workbench.readers.scorelog.words import column_name, direction_of, status_of

SOURCE = "commit messages"

_NUMBER = r"[-+]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:e[-+]?\d+)?(?!\.?\d)"
# "sharpe=2.21", "val_bpb: 0.97", "score 3.1 -> 3.4". The last of a chain is the result.
_PAIR = re.compile(
    rf"\b([^\W\d]\w*)(\s*[=:]\s*|\s+)(?:{_NUMBER}%?\s*(?:->|→|=>)\s*)*({_NUMBER})", re.IGNORECASE
)
_RESULT = re.compile(r"\bResults?:\s*(?=\{)", re.IGNORECASE)
_STATUS = re.compile(r"(?:^|[\[(])(keep|kept|discard|discarded|crash|crashed)\b\s*[\]):,]", re.I)
_LEAST_DENSITY = 0.25  # of the commits between the first score and the last


def log_from_messages(commits: Sequence[Commit], metric: str | None) -> ScoreLog | None:
    """`commits` are oldest first. None unless they report one measure again and again."""
    own = [commit for commit in commits if not commit.subject.startswith(('Revert "', "Merge "))]
    reported = [_result(commit) for commit in own]
    if declared := sum(row is not None for row in reported):
        rows = [row for row in reported if row]
        measures = list(dict.fromkeys(name for row in rows for name in row.values))
    if declared < 2:
        mentions = [_mentioned(commit, metric) for commit in own]
        measures = _recurring(mentions, metric)
        rows = [row for row in mentions if row.values.keys() & measures or row.status == "failed"]
    return ScoreLog(SOURCE, tuple(rows), tuple(measures)) if measures else None


def _result(commit: Commit) -> Row | None:
    if not (start := _RESULT.search(commit.message)):
        return None
    with suppress(ValueError, RecursionError, OverflowError):
        result, _ = json.JSONDecoder().raw_decode(commit.message, start.end())
        values = {name: float(v) for name, v in result.items() if type(v) in (int, float)}
        return _row(commit, values, str(result.get("status", "")))
    return None


def _mentioned(commit: Commit, metric: str | None) -> Row:
    values = {}
    for name, link, number in _PAIR.findall(commit.subject):
        known = direction_of(name) or (metric and column_name(metric) == name.lower())
        if "=" in link or (known and (":" in link or "." in number)):
            values[name.lower()] = float(number.replace(",", ""))
    status = _STATUS.search(commit.subject)
    return _row(commit, values, status[1] if status else "")


def _row(commit: Commit, values: dict[str, float], status: str) -> Row:
    description = _RESULT.split(commit.message)[0].strip()
    return Row(
        source=f"{commit.sha[:7]}:message",
        description=description,
        commit=commit.sha,
        status=status_of(status),
        baseline=bool(re.match(r"\W*baseline\b", description, re.IGNORECASE)),
        values=values,
    )


def _recurring(rows: Sequence[Row], metric: str | None) -> list[str]:
    """The names that are reported like a score. A setting such as lr=0.01 comes and goes."""
    counts = Counter(name for row in rows for name in row.values)
    if metric:
        return [name for name in counts if name == column_name(metric)]

    def density(name: str) -> float:
        places = [at for at, row in enumerate(rows) if name in row.values]
        return len(places) / (places[-1] - places[0] + 1)

    named = [name for name in counts if direction_of(name) and counts[name] >= 2]
    scores = [name for name in named if density(name) >= _LEAST_DENSITY] or [
        name for name in counts if counts[name] >= max(3, len(rows) / 2)
    ]
    most = max((counts[name] for name in scores), default=0)
    return [name for name in scores if counts[name] >= 0.8 * most]
