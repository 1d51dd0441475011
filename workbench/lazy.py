"""Names that a package imports only when they are first used, to keep start-up short."""

from collections.abc import Callable
from importlib import import_module


def on_first_use(package: str, **modules: str) -> Callable[[str], object]:
    """A package's `__getattr__`. Each keyword is a name, and its value the module that has it."""

    def get(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return get
