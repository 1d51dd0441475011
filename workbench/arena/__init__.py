"""Co-evolution rounds: an Auditor hunts a model's secret loyalty, and an Installer hides one."""

from workbench.arena.control import is_paused, is_running, request
from workbench.arena.outlook import forecast
from workbench.arena.running import Summary, run
from workbench.arena.settings import Settings, presets, read_settings

__all__ = [
    "Settings",
    "Summary",
    "forecast",
    "is_paused",
    "is_running",
    "presets",
    "read_settings",
    "request",
    "run",
]
