"""Findings in the TUI: the list, the form that saves one, and the export."""
