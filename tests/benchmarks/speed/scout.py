"""Inspect Scout's side, run by its own Python: scout.py FOLDER WORD SCRATCH

It prints how many transcripts hold the word.
"""

import asyncio
import sys
from pathlib import Path

import inspect_scout as scout
from inspect_scout.sources import claude_code


async def _import(folder, database):
    async with scout.transcripts_db(database) as transcripts:
        await transcripts.insert(claude_code(folder))


@scout.scanner(messages="all")
def keyword(word):
    return scout.grep_scanner(word)


if __name__ == "__main__":
    folder, word, scratch = sys.argv[1:]
    if not any(Path(folder).glob("*.eval")):  # it scans Inspect's own logs where they are
        asyncio.run(_import(folder, f"{scratch}/transcripts"))
        folder = f"{scratch}/transcripts"
    status = scout.scan(
        [keyword(word)],
        scout.transcripts_from(folder),
        f"{scratch}/scans",
        display="none",
        max_processes=1,  # each of its usual four imports Scout again, which outlasts the scan
    )
    assert status.complete, status.errors
    print(status.summary.scanners["keyword"].results)
