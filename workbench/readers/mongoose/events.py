"""optimizer_events/: the Optimizer's session, shared out among the generations that it led to."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from workbench.errors import ArchiveError
from workbench.model import Message
from workbench.readers.archive import Archive
from workbench.readers.mongoose.generations import Generation
from workbench.readers.transcripts import Transcript, read_transcripts
from workbench.readers.transcripts.sessions import sessions

_FOLDER = "optimizer_events"
_SNAPSHOT = re.compile(r"\(snapshotted as (gen_\d+)\)")  # the eval command's last line


def read_events(archive: Archive, generations: Sequence[Generation]) -> dict[str, list[Message]]:
    messages: dict[str, list[Message]] = defaultdict(list)
    for transcript in _transcripts(archive):
        archive.problems += transcript.problems
        for generation, message in _share_out(transcript, generations):
            messages[generation.name].append(message)
    return messages


def _transcripts(archive: Archive) -> list[Transcript]:
    """One record of each session: Claude Code leaves two, its stream and its session file."""
    folder = archive.folder / _FOLDER
    if not os.path.lexists(folder) or not archive.holds(folder):
        return []
    found = []
    for path in _logs(folder):
        try:
            found += read_transcripts(path, archive.folder)
        except ArchiveError as error:
            archive.refused(path, error)
    return [transcript for session in sessions(found) for transcript in session]


def _logs(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        if "events" in subfolders:  # an OpenHands conversation
            subfolders.clear()
            yield Path(folder)
        else:
            subfolders.sort()
            yield from (Path(folder, name) for name in sorted(names) if name.endswith(".jsonl"))


def _share_out(
    transcript: Transcript, generations: Sequence[Generation]
) -> Iterator[tuple[Generation, Message]]:
    """A generation gets all that led up to its evaluation, and the result of that."""
    places = {generation.name: place for place, generation in enumerate(generations)}
    last = len(generations) - 1
    place = min(1, last)  # the seed is scored before the Optimizer starts
    for message, time in zip_longest(transcript.messages, transcript.times):
        if time and message.role != "tool":  # a result stays with its call
            while place < last and (scored := generations[place].time) and scored < time:
                place += 1
        yield generations[place], message
        if message.role == "tool":
            done = [places.get(name, -1) for name in _SNAPSHOT.findall(message.text)]
            place = min(max([place - 1, *done]) + 1, last)
