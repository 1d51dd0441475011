"""The SQL pane: an editor, its results, and a way from a row to its node."""

from workbench.tui.sql.screen import SqlScreen

__all__ = ["SqlScreen"]
