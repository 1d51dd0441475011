"""What must not leave this machine: keys, tokens and local paths."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from workbench.masking import MASK, mask_secrets

LOCAL = "<local>/"

# Not inside a relative path or an address; but also after an escaped newline, or in -I/path.
_START = r"(?:(?<![\w.~)\]}])(?<![\w:]/)(?<!:(?=//))|(?<=\\[nt])|(?<=\s-[A-Za-z]))"
_ABSOLUTE = r"(?:/[\w.@+=~-]+){2,}"
_EVERYWHERE = frozenset({"bin", "dev", "etc", "lib", "lib64", "proc", "sbin", "sys", "usr"})


class Redactor:
    def __init__(self, run_paths: Iterable[str], other_paths: Iterable[str], secrets: bool) -> None:
        """The paths that are named are found even if they are gone, or hold a space."""
        runs = {path: f"<{Path(path).name}>" for path in run_paths}
        others = {
            path: LOCAL + Path(path).name
            for path in other_paths
            if not any(map(Path(path).is_relative_to, runs))
        }
        names = {str(Path.home()): "~", **others, **runs}
        self._names = {path: name for path, name in names.items() if len(path) > 1}
        known = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True))) or "(?!)"
        self._paths = re.compile(rf"(?=/){_START}(?:({known})(?![\w-])(/[\w./-]*)?|{_ABSOLUTE})")
        self._secrets = secrets

    def __call__(self, text: str) -> str:
        if "/" in text:
            text = self._paths.sub(self._in_place_of, text)
        return mask_secrets(text) if self._secrets and len(text) > 11 else text

    def within(self, value: object, label: str = "") -> object:
        """Any value of JSON's, with its text redacted. A key such as `api_key` is a label too."""
        if isinstance(value, Mapping):
            return {self(key): self.within(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [*map(self.within, value)]
        if not isinstance(value, str):
            return value
        return MASK if label and self(f"{label}={value}") == f"{label}={MASK}" else self(value)

    def _in_place_of(self, match: re.Match[str]) -> str:
        return self._names[match[1]] + (match[2] or "") if match[1] else _unless_local(match[0])


@lru_cache(maxsize=10_000)
def _unless_local(path: str) -> str:
    """Only the last part of a path that is on this machine, system folders aside."""
    _, top, below, *_ = path.split("/")
    of_a_trial = path.startswith(f"{tempfile.gettempdir()}/workbench-")  # gone by now
    local = of_a_trial or (top not in _EVERYWHERE and os.path.lexists(f"/{top}/{below}"))
    return LOCAL + path.rpartition("/")[2] if local else path
