"""The terminal interface: a thin front over a case. `app.run_app` starts it."""

import sys


def take_turns_quickly() -> None:
    """So that the screen seldom waits for a busy thread, nor a query for the screen."""
    sys.setswitchinterval(0.0005)
