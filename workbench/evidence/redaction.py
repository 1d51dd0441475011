"""What must not leave this machine: keys, tokens and local paths."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

MASK = "[masked]"
LOCAL = "<local>/"

_TOKEN = re.compile(
    r"""
    -----BEGIN[A-Z ]*PRIVATE\ KEY-----.*?(?:-----END[A-Z ]*PRIVATE\ KEY-----|\Z)
    | (?:(?<![A-Za-z0-9])|(?<=\\n))
      (?: (?:sk|pk|rk|gsk|xai|pplx|glpat|npm|pypi|r8|ak|as)[-_](?=[\w-]*[0-9A-Z])[\w-]{20,}
        | sk-[a-z]+-[\w-]{16,}
        | (?:gh[pousr]|github_pat|hf)_[A-Za-z0-9_]{20,}
        | xox[abeprs]-[\w-]{10,} | (?:AKIA|ASIA)[0-9A-Z]{16} | AIza[\w-]{35} | ya29\.[\w-]{20,}
        | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,} )
    """,
    re.VERBOSE | re.DOTALL,
)
# A value that its surroundings give away. It needs a digit, so that `token = tokens[0]` stays.
_LABELLED = re.compile(
    r"""
    ( (?:api[_-]?key|access[_-]?key|secret(?:[_-]?key)?|token|passw(?:or)?d)\\?["']?\s*[:=]\s*\\?["']?
    | \b(?:bearer|basic)\s+ )
    (?=[\w+/.=~-]*\d)(?=[\w+/.=~-]*[a-z])[\w+/.=~-]{12,}(?![\w(\[])
    | (://[^\s:/@]{1,100}:)[^\s@/]{3,200}(?=@)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_ABSOLUTE = re.compile(r"(?<![\w.>~)\]}])(?<![\w:]/)(?<!:(?=//))(?:/[\w.@+=~-]+){2,}")
_EVERYWHERE = frozenset({"bin", "dev", "etc", "lib", "lib64", "proc", "sbin", "sys", "usr"})


def mask_secrets(text: str) -> str:
    return _LABELLED.sub(lambda m: (m[1] or m[2]) + MASK, _TOKEN.sub(MASK, text))


class Redactor:
    def __init__(self, known_paths: Mapping[str, str], secrets: bool) -> None:
        """`known_paths` gives the words that stand for the folders of runs."""
        paths = {str(Path.home()): "~", **known_paths}
        self._names = {path: name for path, name in paths.items() if len(path) > 1}
        longest_first = sorted(self._names, key=len, reverse=True)
        self._known = re.compile(rf"(?<![\w.])({'|'.join(map(re.escape, longest_first))})(?![\w-])")
        self._secrets = secrets

    def __call__(self, text: str) -> str:
        if "/" in text:
            text = self._known.sub(lambda match: self._names.get(match[1], ""), text)
            text = _ABSOLUTE.sub(lambda match: _unless_local(match[0]), text)
        return mask_secrets(text) if self._secrets and len(text) > 11 else text


@lru_cache(maxsize=10_000)
def _unless_local(path: str) -> str:
    """Only the last part of a path that is on this machine, system folders aside."""
    _, top, below, *_ = path.split("/")
    local = top not in _EVERYWHERE and os.path.lexists(f"/{top}/{below}")
    return LOCAL + path.rpartition("/")[2] if local else path
