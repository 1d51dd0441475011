"""The terminal interface: a thin front over a case."""

from workbench.tui.app import run_app

__all__ = ["run_app"]
