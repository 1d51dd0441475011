"""The interpreters and programs that a project's commands need, ready to show in a sandbox."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from workbench.errors import SandboxError
from workbench.isolation import system
from workbench.isolation.programs import installation, is_program, on_path, real
from workbench.isolation.pythons import Python
from workbench.model import content_id

_VENV_NAMES = (".venv", "venv")
_CALLED_BY_SCRIPTS = ("python3", "node", "ruby")  # looked for even where no command names them
_BEFORE_A_PROGRAM = {"env", "exec", "time", "nice", "nohup", "if", "then", "else", "do", "!", "{"}
# `uv run` is to use the environment as it stands: it is read-only, and there is no network.
_UV = {"UV_NO_SYNC": "1", "UV_OFFLINE": "1", "UV_FROZEN": "1", "UV_PYTHON_DOWNLOADS": "never"}


@dataclass(frozen=True)
class Toolchain:
    path: str  # for PATH
    readable: tuple[Path, ...]
    in_tree: Mapping[str, Path]
    environment: Mapping[str, str]  # PATH among them
    description: str
    fingerprint: str  # changes when an interpreter or its installed packages do


def find_toolchain(
    commands: Sequence[str], project: Path | None, prefer: Path | None = None
) -> Toolchain:
    """`prefer` is an interpreter or an environment. Nothing of the project's is run."""
    words = [word for command in commands for word in _programs_named(command, project)]
    project = real(project) if project else None
    names = [word for word in words if "/" not in word]
    named = [Path(word) for word in words if word.startswith("/") and is_program(Path(word))]
    in_tree = _own_environments(words, project)

    first = [*([_preferred(prefer)] if prefer else []), *_pythons_behind(named)]
    first += filter(None, map(Python.within, in_tree.values()))
    folders = [python.program.parent for python in first]
    found = [
        program
        for name in dict.fromkeys(["python", *names, *_CALLED_BY_SCRIPTS])
        if not any(is_program(folder / name) for folder in folders)
        and (program := on_path(name, project))
        # A program in the project may be a link that its author aimed anywhere.
        and not (project and program.is_relative_to(project))
    ]
    folders += sorted((program.parent for program in found), key=_place_on_path)
    folders = [*(f for f in folders if str(f) not in system.PATH), *map(Path, system.PATH)]
    pythons = [*first, *_pythons_behind(found)]
    if not first and not any(program.name == "python" for program in found):
        own = list(_pythons_behind([Path(sys.executable)]))
        pythons = pythons + own if "python3" in names else own + pythons
        folders.append(Path(sys.executable).parent)  # last, so that `python3` stays the analyst's

    programs = [*named, *found]
    readable = [path for python in pythons for path in python.readable()]
    readable += [path for program in programs for path in installation(program)]
    path = os.pathsep.join(map(str, dict.fromkeys(folders)))
    others = [f"{p.name} in {p.parent}" for p in found if p.name in names and not Python.at(p)]
    return Toolchain(
        path=path,
        readable=tuple(p for p in dict.fromkeys(readable) if not _always_there(p)),
        in_tree=in_tree | _stand_ins(words, first[0] if prefer else None),
        environment={"PATH": path, **(_environment(pythons[0], project) if pythons else {})},
        description=", ".join([*map(str, pythons[:1]), *others]),
        fingerprint=_fingerprint(pythons, programs),
    )


def _programs_named(command: str, project: Path | None) -> Iterator[str]:
    """The first word of each simple command in a line of shell."""
    lexer = shlex.shlex(re.sub("[\n\0]", " ; ", command), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    expected = True
    with suppress(ValueError):  # an open quote: the shell will say so itself
        for word in lexer:
            if word and set(word) <= set(";&|("):
                expected = True
            elif expected and not re.match(r"\w+=|-|[\d.]+[smh]?$|timeout$", word):
                expected = word in _BEFORE_A_PROGRAM
                if word and not expected:
                    yield _from_project(word, project) if project else word


def _from_project(word: str, project: Path) -> str:
    """Spelling out the project's path earns a program of the project's no more trust."""
    for folder in reversed(Path(word).parents):
        if folder.is_absolute() and real(folder) == real(project):
            return f"./{Path(word).relative_to(folder)}"
    return word


def _own_environments(words: list[str], project: Path | None) -> dict[str, Path]:
    """Environments inside the project: those that a command names, then the usual ones."""
    if project is None:
        return {}
    called = [Path(word).parent.parent for word in words if Path(word).parent.name == "bin"]
    return {
        str(relative): project / relative
        for relative in (*called, *map(Path, _VENV_NAMES))
        if project in real(project / relative).parents
        and not relative.is_absolute()
        and ".." not in relative.parts
        and Python.within(project / relative)
    }


def _stand_ins(words: list[str], preferred: Python | None) -> dict[str, Path]:
    """What the analyst named takes the place of the .venv that a command calls."""
    if preferred is None or preferred.venv is None:
        return {}
    called = {Path(word).parent for word in words}
    return {name: preferred.venv for name in _VENV_NAMES if Path(name, "bin") in called}


def _preferred(prefer: Path) -> Python:
    prefer = prefer.expanduser().absolute()
    python = Python.within(prefer) if prefer.is_dir() else Python.at(prefer)
    if python is None:
        raise SandboxError(
            f"{prefer} is neither a Python interpreter nor an environment that has a working one.",
            "Name the environment's folder, or its bin/python.",
        )
    return python


def _pythons_behind(programs: Iterable[Path]) -> Iterator[Python]:
    """Each that is a Python, or a script of an environment, as pip and pipx install them."""
    for program in programs:
        if python := Python.at(program):
            yield python
        elif (owner := Python.within(real(program).parent.parent)) and owner.venv:
            yield owner


def _place_on_path(folder: Path) -> int:
    """A folder that is not on PATH was reached through a shim, and those come first."""
    entries = os.get_exec_path()
    return entries.index(str(folder)) if str(folder) in entries else -1


def _always_there(path: Path) -> bool:
    return system.is_system(path) and system.is_system(real(path))


def _environment(python: Python, project: Path | None) -> dict[str, str]:
    environment = {**python.environment(), **_UV, "UV_PROJECT_ENVIRONMENT": str(python.root)}
    # Spelt out, so that a sandbox which cannot move the tree can point these into it.
    if project and (editable := python.editable_folders(project)):
        environment["PYTHONPATH"] = os.pathsep.join(map(str, editable))
    return environment


def _fingerprint(pythons: list[Python], programs: list[Path]) -> str:
    """Installing a package, even the same version again, writes its record afresh."""
    files = [*(python.base for python in pythons), *programs]
    for folder in (folder for python in pythons for folder in python.package_folders()):
        files += sorted(entry for entry in folder.iterdir() if entry.name != "__pycache__")
    return content_id(*map(_stamp, files))


def _stamp(file: Path) -> str:
    with suppress(OSError):
        status = file.stat()
        # A package's folder is touched whenever it is first imported, so its time says nothing.
        if file.is_file() or file.suffix in (".dist-info", ".egg-info"):
            return f"{file} {status.st_size} {status.st_mtime_ns}"
    return str(file)
