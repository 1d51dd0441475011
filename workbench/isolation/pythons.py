"""A Python interpreter and its environment, learnt from files alone, since it may be hostile."""

import re
from dataclasses import dataclass
from pathlib import Path

from workbench.isolation.programs import installation, is_program, is_shared, real, small_text
from workbench.isolation.system import is_system

_NAME = re.compile(r"(python|pypy)[\d.]*t?")
_VENV_PARTS = ("pyvenv.cfg", "bin", "lib", "lib64", "include", "share")


@dataclass(frozen=True)
class Python:
    program: Path  # as it is called
    base: Path  # the interpreter that this leads to, in its installation
    library: Path  # the standard library
    venv: Path | None

    @classmethod
    def at(cls, program: Path) -> "Python | None":
        """None unless `program` leads to a real installation."""
        if not is_program(program):
            return None
        root = program.parent.parent
        settings = _settings(root)
        bases = [program]
        if "home" in settings:  # where the interpreter is a copy, only this says whose
            version = ".".join(settings.get("version", "3").split(".")[:2])
            bases += [Path(settings["home"], name) for name in (f"python{version}", "python3")]
        for base in bases:
            if base.is_absolute() and is_program(base) and (library := _library(real(base))):
                return cls(program, base, library, root if settings else None)
        return None

    @classmethod
    def within(cls, folder: Path) -> "Python | None":
        return cls.at(folder / "bin/python") or cls.at(folder / "bin/python3")

    @property
    def root(self) -> Path:
        return self.venv or real(self.base).parent.parent

    def readable(self) -> list[Path]:
        paths = [*installation(self.base), *self._user_packages()]
        if self.venv:
            # Part by part, because `python -m venv .` makes an environment of any folder.
            parts = [self.venv / part for part in _VENV_PARTS]
            inside = [part for part in parts if real(self.venv) in real(part).parents]
            paths += [part for part in inside if part.exists()]
            home = Path(_settings(self.venv).get("home", ""), real(self.base).name)
            if home.is_absolute() and real(home) == real(self.base):
                paths.append(home)
        return paths

    def environment(self) -> dict[str, str]:
        found = {"VIRTUAL_ENV": str(self.venv)} if self.venv else {}
        if self._user_packages():
            found["PYTHONUSERBASE"] = str(Path.home() / ".local")
        return found

    def package_folders(self) -> list[Path]:
        roots = [self.venv] if self.venv else []
        if self._sees_base_packages():
            roots.append(real(self.base).parent.parent)
        patterns = (f"lib*/{self.library.name}", f"local/lib/{self.library.name}", "lib/python3")
        folders = [
            folder
            for root in roots
            for pattern in patterns
            for folder in sorted(root.glob(f"{pattern}/*-packages"))
            if real(root) in real(folder).parents and folder.is_dir()
        ]
        return list(dict.fromkeys(map(real, [*folders, *self._user_packages()])))

    def editable_folders(self, project: Path) -> list[Path]:
        """The folders of the project that an editable install puts on the import path."""
        named: list[Path] = []
        for folder in self.package_folders():
            for file in sorted(folder.glob("*.pth")):
                named += map(Path, small_text(file).splitlines())
            for file in sorted(folder.glob("__editable__*finder.py")):  # setuptools' other way
                mapping = re.search(r"^MAPPING\b.*", small_text(file), re.MULTILINE)
                packages = re.findall(r": '(/[^']+)'", mapping[0]) if mapping else []
                named += [Path(package).parent for package in packages]
        found = [real(path) for path in named if path.is_absolute()]
        return [path for path in dict.fromkeys(found) if path.is_relative_to(project)]

    def _sees_base_packages(self) -> bool:
        return not self.venv or _settings(self.venv).get("include-system-site-packages") == "true"

    def _user_packages(self) -> list[Path]:
        folder = Path.home() / ".local/lib" / self.library.name / "site-packages"
        return [folder] if self._sees_base_packages() and folder.is_dir() else []

    def __str__(self) -> str:
        version = self.library.name.replace("python", "Python ")
        loose = is_system(self.root) or is_shared(self.root)
        return f"{version} in {self.program.parent if loose else self.root}"


def _settings(root: Path) -> dict[str, str]:
    lines = (line.partition("=") for line in small_text(root / "pyvenv.cfg").splitlines())
    return {key.strip(): value.strip() for key, equals, value in lines if equals}


def _library(interpreter: Path) -> Path | None:
    """The standard library beside an interpreter: the mark of an installation."""
    if interpreter.parent.name != "bin" or not _NAME.fullmatch(interpreter.name):
        return None
    landmarks = sorted(interpreter.parent.parent.glob(f"lib*/{interpreter.name}*/os.py"))
    return landmarks[0].parent if landmarks else None
