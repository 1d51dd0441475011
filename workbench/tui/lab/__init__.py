"""The lab in the TUI: questions put by key, answered in the background."""
