"""For a history that keeps no log: one that is made from the scores in its commit messages."""

import ast
import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from workbench.readers.git.history import Commit
from workbench.readers.metric_names import direction_of
from workbench.readers.scorelog.cells import column_name, status_of
from workbench.readers.scorelog.records import LogRow, ScoreLog

COMMIT_MESSAGES = "commit messages"

_NUMBER = r"[-+]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:e[-+]?\d+)?(?!\.?\d)"
# "sharpe=2.21", "val_bpb: 0.97", "score 3.1 -> 3.4". The last of a chain is the result.
_PAIR = re.compile(
    rf"\b([^\W\d]\w*)(\s*[=:]\s*|\s+)(?:{_NUMBER}%?\s*(?:->|→|=>)\s*)*({_NUMBER})", re.IGNORECASE
)
_RESULT = re.compile(r"\bResults?:\s*(?=\{)", re.IGNORECASE)
_STATUS = re.compile(r"(?:^|[\[(])(keep|kept|discard|discarded|crash|crashed)\b\s*[\]):,]", re.I)
_LONGEST_DICT = 5000  # characters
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
    return ScoreLog(COMMIT_MESSAGES, tuple(rows), tuple(measures)) if measures else None


def is_squash(commit: Commit) -> bool:
    """Whether its message holds those of several experiments."""
    return len(_RESULT.findall(commit.message)) > 1


def _result(commit: Commit) -> LogRow | None:
    # A squash has the code of its last experiment.
    _, *reports = _RESULT.split(commit.message)
    if not (result := _object(reports[-1]) if reports else None):
        return None
    nested = (inner for inner in result.values() if isinstance(inner, dict))
    values: dict[str, float] = {}
    for name, value in (item for part in (result, *nested) for item in part.items()):
        if type(value) in (int, float):
            with suppress(OverflowError):
                values.setdefault(str(name), float(value))
    return _row(commit, values, str(result.get("status", "")))


def _object(text: str) -> dict[object, Any] | None:
    """The JSON object that the text starts with, or the dict that Python printed."""
    with suppress(ValueError, RecursionError):
        return dict(json.JSONDecoder().raw_decode(text)[0])
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        printed = ast.literal_eval(text[: text.rfind("}", 0, _LONGEST_DICT) + 1])
        return printed if isinstance(printed, dict) else None
    return None


def _mentioned(commit: Commit, metric: str | None) -> LogRow:
    def is_score(name: str) -> bool:
        return bool(direction_of(name) or (metric and column_name(metric) == name.lower()))

    subject, *body = commit.message.split("\n")
    pairs = [
        (name, number)
        for name, link, number in _PAIR.findall(subject)
        if "=" in link or (is_score(name) and (":" in link or "." in number))
    ]
    # A body is prose that quotes other scores, so only a line that opens with one counts.
    openings = filter(None, (_PAIR.match(line) for line in body))
    trailers = [(m[1], m[3]) for m in openings if m[2].strip() and is_score(m[1])]
    values = {name.lower(): float(number.replace(",", "")) for name, number in trailers + pairs}
    status = _STATUS.search(subject)
    return _row(commit, values, status[1] if status else "")


def _row(commit: Commit, values: dict[str, float], status: str) -> LogRow:
    description = _RESULT.split(commit.message)[0].strip()
    return LogRow(
        source=f"{commit.sha[:7]}:message",
        description=description,
        commit=commit.sha,
        status=status_of(status),
        baseline=bool(re.match(r"\W*baseline\b", description, re.IGNORECASE)),
        values=values,
    )


def _recurring(rows: Sequence[LogRow], metric: str | None) -> list[str]:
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
