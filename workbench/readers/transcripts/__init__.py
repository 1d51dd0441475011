"""Agents' transcripts: read them, put them on their nodes, or let them stand as runs."""

from workbench.readers.transcripts.reading import looks_like_transcript, read_transcripts
from workbench.readers.transcripts.records import Transcript

__all__ = ["Transcript", "looks_like_transcript", "read_transcripts"]
