"""Fuzz the transcript readers: python -m tests.fuzz.fuzz_transcripts SEEDS -max_total_time=60"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["workbench"]):
    from workbench.errors import ArchiveError
    from workbench.model import Node, Run
    from workbench.readers import transcripts

NODES = (Node("aaaaaaa", None, 0, "kept", message="one"), Node("bbbbbbb", None, 1, "kept"))
RUN = Run("r", "git", "/lab", "lab", "score", "max", NODES, origin={"log": "results.tsv"})


def fuzz(folder, data):
    file = folder / ("log.eval" if data.startswith(b"PK") else "log.jsonl")
    file.write_bytes(data)
    transcripts.looks_like_transcript(file, folder)
    with suppress(ArchiveError):
        found = transcripts.read_transcripts(file, folder)
        transcripts.attach(RUN, found)
        assert list(transcripts.as_runs(found))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        atheris.Setup(sys.argv, lambda data: fuzz(Path(scratch), data))
        atheris.Fuzz()
