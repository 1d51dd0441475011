"""An agent's session, before it is known which node it belongs to."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from workbench.model import Change, Message, Problem


@dataclass(frozen=True)
class Transcript:
    transcript_id: str  # from content: it stays when the file is moved or grows
    format: str
    path: Path
    messages: tuple[Message, ...]
    times: tuple[datetime | None, ...] = ()  # of each message, in UTC, where they are known
    changes: tuple[Change, ...] = ()  # what its tool calls edited
    problems: tuple[Problem, ...] = ()
