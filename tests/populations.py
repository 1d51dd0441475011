"""Small OpenEvolve and ShinkaEvolve archives, in the shape that their writers give them."""

import json
import sqlite3

from workbench.readers import ReadOptions, read_archive

START = 1_750_000_000

_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE programs (
    id TEXT PRIMARY KEY, code TEXT, language TEXT, parent_id TEXT, archive_inspiration_ids TEXT,
    top_k_inspiration_ids TEXT, generation INTEGER, timestamp REAL, combined_score REAL,
    public_metrics TEXT, private_metrics TEXT, text_feedback TEXT, correct BOOLEAN,
    metadata TEXT, migration_history TEXT, island_idx INTEGER
);
CREATE TABLE metadata_store (key TEXT PRIMARY KEY, value TEXT);
"""


def program(name, parent, step, score=None, **fields):
    return {
        "id": name,
        "code": f"def solve():\n    return {step}\n",
        "language": "python",
        "parent_id": parent,
        "generation": step,
        "timestamp": START + step,
        "iteration_found": step,
        "metrics": {"combined_score": score},
        "metadata": {"island": 0, **({"changes": "Full rewrite"} if parent else {})},
        **fields,
    }


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def checkpoint(output, iteration, *programs, best=None, **metadata):
    folder = output / "checkpoints" / f"checkpoint_{iteration}"
    for each in programs:
        write_json(folder / "programs" / f"{each['id']}.json", each)
    write_json(folder / "metadata.json", {"best_program_id": best, **metadata})
    return folder


def row(name, parent, step, score, correct=True, **cells):
    return {
        "id": name,
        "code": f"def solve():\n    return {step}\n",
        "language": "python",
        "parent_id": parent,
        "generation": step,
        "timestamp": START + step,
        "combined_score": score,
        "correct": correct,
        "island_idx": 0,
        **cells,
    }


def database(path, *rows, best=None):
    """The rows stay in the -wal file until the connection that is returned is closed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path)
    connection.executescript(_SCHEMA)
    for each in rows:
        cells = [json.dumps(c) if isinstance(c, dict | list) else c for c in each.values()]
        marks = ", ".join("?" * len(cells))
        connection.execute(f"INSERT INTO programs ({', '.join(each)}) VALUES ({marks})", cells)
    connection.execute("INSERT INTO metadata_store VALUES ('best_program_id', ?)", [best])
    connection.commit()
    return connection


def read_one(path, **options):
    [run] = read_archive(path, ReadOptions(**options))
    return run


def said(run):
    return "\n".join(f"{problem.source}: {problem.message}" for problem in run.problems)
