"""Find a program as the analyst's shell would, and the files that it needs. None is run."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from workbench.isolation.system import is_system

# What an installation needs at run time. Its root may also hold tokens and other environments.
_PARTS = ("bin", "lib", "lib64", "libexec", "include", "share", "ssl", "conf")
_VERSION_FILES = {"pyenv": ".python-version", "rbenv": ".ruby-version", "nodenv": ".node-version"}
_VERSION = re.compile(r"\w[\w.+-]*")


def real(path: Path) -> Path:
    """Like Path.resolve, but a loop of links is no error."""
    return Path(os.path.realpath(path))


def is_program(path: Path) -> bool:
    return os.access(path, os.X_OK) and path.is_file()


def on_path(name: str, project: Path | None) -> Path | None:
    """The first program of that name on PATH, seen through any version manager's shim."""
    for entry in os.get_exec_path():
        program = Path(entry, name)
        if program.is_absolute() and is_program(program):
            if program.parent.name != "shims":
                return program
            if behind := _behind_shim(program, project):
                return behind
    return None


def installation(program: Path) -> list[Path]:
    """What must be readable for a program to run: never the home folder, nor all of ~/.local."""
    target = real(program)
    prefix = target.parent.parent
    if is_system(target):
        return [program]
    if "node_modules" in target.parts:
        return [program, Path(*target.parts[: target.parts.index("node_modules") + 1])]
    if "Cellar" in target.parts:  # Homebrew's packages load each other's libraries
        brew = Path(*target.parts[: target.parts.index("Cellar")])
        return [program, *_within(brew, [brew / "Cellar", brew / "opt", brew / "lib"])]
    if target.parent.name != "bin":
        return [program]
    if is_shared(prefix):
        return [program, *_within(prefix, sorted(prefix.glob(f"lib/*{target.name}*")))]
    if not (prefix / "lib").is_dir():
        return [program]
    return [program, *_within(prefix, [prefix / part for part in _PARTS])]


def is_shared(folder: Path) -> bool:
    """Whether a folder holds the analyst's own things beside any programs."""
    home = real(Path.home())
    return home.is_relative_to(folder) or folder == real(home / ".local")


def _within(prefix: Path, parts: list[Path]) -> list[Path]:
    return [part for part in parts if prefix in real(part).parents and part.exists()]


def _behind_shim(shim: Path, project: Path | None) -> Path | None:
    root = shim.parent.parent
    manager = root.name.lstrip(".")
    if not (root / "versions").is_dir():
        return _ask_manager(manager, shim.name)
    wanted = os.environ.get(f"{manager.upper()}_VERSION", "").split(":")
    if project and manager in _VERSION_FILES:
        wanted += _words(project / _VERSION_FILES[manager])
    for version in filter(_VERSION.fullmatch, [*wanted, *_words(root / "version")]):
        releases = sorted(root.glob(f"versions/{version}.*"), key=_release, reverse=True)
        for folder in (root / "versions" / version, *releases):
            if is_program(folder / "bin" / shim.name):
                return folder / "bin" / shim.name
    return None


def _ask_manager(manager: str, name: str) -> Path | None:
    if manager in ("asdf", "mise") and (program := shutil.which(manager)):
        with suppress(OSError, subprocess.SubprocessError):
            # Not asked in the project, whose settings can make these managers run code.
            answer = subprocess.check_output(
                [program, "which", name], cwd=Path.home(), stderr=subprocess.DEVNULL, timeout=10
            )
            return Path(os.fsdecode(answer.strip()))
    return None


def _release(folder: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", folder.name)]


def _words(file: Path) -> list[str]:
    return small_text(file).split()


def small_text(file: Path) -> str:
    """The start of a plain file; nothing for a link, a pipe or a file that is not there."""
    with suppress(OSError):
        if file.is_file() and not file.is_symlink():
            with file.open(encoding="utf-8-sig", errors="replace") as text:
                return text.read(1 << 16).replace("\0", "")
    return ""
