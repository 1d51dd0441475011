"""Whether a log row's description and a commit's subject tell of the same experiment."""

import re
from functools import lru_cache
from typing import NamedTuple

ALIKE = 0.6

_FILLERS = frozenset({"from", "to", "for", "the", "in"})
_PREFIX = re.compile(r"^\w+:\s")  # such as "exp: "
_WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d]\w*")
_REMARK = re.compile(r"\s(?:\(|[—–]|--?\s)|[;,]\s")  # what follows is often the result


class _Words(NamedTuple):
    all: frozenset[str]
    numbers: frozenset[str]


def likeness(description: str, subject: str) -> float:
    """From 0 to 1. A row is written after its commit, so it may add the result or omit the aim."""
    (ours, our_gist), (theirs, their_gist) = _read(description), _read(subject)
    if len(ours.all & theirs.all) < min(2, len(ours.all), len(theirs.all)):
        return 0
    whole = _shared(ours, theirs)
    if _within(our_gist, theirs) or _within(their_gist, ours):
        gists = _shared(our_gist, their_gist)
        if gists:
            return max(whole, ALIKE + (1 - ALIKE) * (whole + gists) / 2)
    return whole


def _shared(ours: _Words, theirs: _Words) -> float:
    """Texts that disagree on a number are not alike at all."""
    agree = ours.numbers <= theirs.numbers or theirs.numbers <= ours.numbers
    shared = len(ours.all & theirs.all) if agree else 0
    return shared and 2 * shared / (len(ours.all) + len(theirs.all))


def _within(gist: _Words, text: _Words) -> bool:
    return len(gist.all) >= 3 and len(gist.all & text.all) >= 0.8 * len(gist.all)


@lru_cache(maxsize=2048)
def _read(text: str) -> tuple[_Words, _Words]:
    """The words of the first line, and those before its first remark."""
    line = _PREFIX.sub("", text.partition("\n")[0].lower())
    return _words(line), _words(_REMARK.split(line, maxsplit=1)[0])


def _words(text: str) -> _Words:
    words = frozenset(_WORD.findall(text)) - _FILLERS
    return _Words(words, frozenset(word for word in words if word[0].isdigit()))
