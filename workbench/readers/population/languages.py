"""The loops store a program's language, not the name of its file."""

import re

_SUFFIXES = {
    "python": "py", "python3": "py", "c++": "cpp", "cuda": "cu", "rust": "rs", "julia": "jl",
    "golang": "go", "javascript": "js", "typescript": "ts", "markdown": "md", "text": "txt",
    "fortran": "f90", "wolfram": "wl", "verilog": "sv", "json5": "json", "unknown": "py",
}  # fmt: skip


def suffix_for(language: str) -> str:
    name = language.lower()
    return _SUFFIXES.get(name) or (name if re.fullmatch(r"[a-z0-9]{1,8}", name) else "py")
