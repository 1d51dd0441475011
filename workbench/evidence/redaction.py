"""What must not leave this machine: keys, tokens and local paths."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from workbench.masking import mask_secrets

LOCAL = "<local>/"

_ABSOLUTE = re.compile(r"(?<![\w.>~)\]}])(?<![\w:]/)(?<!:(?=//))(?:/[\w.@+=~-]+){2,}")
_EVERYWHERE = frozenset({"bin", "dev", "etc", "lib", "lib64", "proc", "sbin", "sys", "usr"})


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
