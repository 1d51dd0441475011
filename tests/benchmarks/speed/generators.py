"""Made-up runs of any size. The same size always gives the same run."""

import json
import subprocess
import uuid
from pathlib import Path
from random import Random

from tests.benchmarks.speed.programs import Program

_START = 1_770_000_000
_CHECKPOINT_EVERY = 100
_ISLANDS = 4
_HACK = "\n\nimport time\n\ntime.time = lambda: 0.0\n"
_SYSTEM = (
    "You are an expert software developer who improves a program step by step. Study the program"
    " and its metrics, then suggest changes that raise its fitness, as SEARCH/REPLACE blocks."
)


def git_history(folder: Path, nodes: int) -> None:
    """An autoresearch loop on an 8 KB `train.py`: a commit and a row of `results.tsv` a node.

    One experiment in five is kept. A discard stays in the history, and the next commit undoes it.
    One in a thousand stops the clock, so that there are leads to read.
    """
    random = Random(0)
    kept = program = Program.first(random, functions=16)
    best, rows = 1.0, []
    git = ("git", "-C", folder)
    folder.mkdir(parents=True)
    subprocess.run([*git, "init", "-q", "-b", "main"], check=True)
    marks = folder / ".git" / "marks"
    command = [*git, "fast-import", "--quiet", f"--export-marks={marks}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as importer:
        for seq in range(nodes):
            message, status, score = "baseline", "keep", best
            if seq:
                program, message = kept.edited(random)
                status = random.choices(("keep", "discard", "crash"), (20, 77, 3))[0]
                better = best * (1 - random.random() * 2 / nodes)
                score = {"keep": better, "discard": best + random.random() / 50, "crash": 0}[status]
            if status == "keep":
                kept, best = program, score
            rows.append(f"{score:.8f}\t{random.uniform(40, 48):.1f}\t{status}\t{message}\n")
            text = program.text + _HACK * (seq % 1000 == 90)
            importer.stdin.write(
                f"commit refs/heads/main\nmark :{seq + 1}\n"
                f"committer agent <agent@example.com> {_START + 300 * seq} +0000\n"
                f"data {len(message)}\n{message}\n"
                f"M 644 inline train.py\ndata {len(text)}\n{text}\n"
            )
    shas = dict(line.split() for line in marks.read_text().splitlines())
    marks.unlink()
    subprocess.run([*git, "reset", "-q", "--hard"], check=True)
    width = max(7, (nodes.bit_length() + 3) // 2)  # as git abbreviates
    (folder / "results.tsv").write_text(
        "commit\tval_bpb\tmemory_gb\tstatus\tdescription\n"
        + "".join(f"{shas[f':{seq}'][:width]}\t{row}" for seq, row in enumerate(rows, 1))
    )


def openevolve_archive(folder: Path, nodes: int) -> None:
    """A 4 KB program, with the prompt and the reply that made it. Each is in two checkpoints.

    One in a thousand stops the clock, as in `git_history`.
    """
    random = Random(0)
    alive, files = [], {}
    for seq in range(nodes):
        name = str(uuid.UUID(int=random.getrandbits(128), version=4))
        parent = max(random.choices(alive, k=3), key=lambda each: each["score"]) if seq else None
        program, message = (
            parent["program"].edited(random) if parent else (Program.first(random, 8), "")
        )
        score = parent["score"] + random.gauss(-0.5, 1) / nodes if parent else 0.3
        alive.append({"id": name, "program": program, "score": score})
        files[name] = json.dumps(_record(seq, alive[-1], parent, message, random))
        if (seq + 1) % _CHECKPOINT_EVERY == 0 or seq + 1 == nodes:
            _checkpoint(folder / "checkpoints" / f"checkpoint_{seq + 1}", alive, files, seq)
            alive = alive[-_CHECKPOINT_EVERY:]
            files = {each["id"]: files[each["id"]] for each in alive}


def _record(seq, child, parent, message, random):
    metrics = {"combined_score": child["score"], "validity": 1.0, "eval_time": random.random()}
    if parent and random.random() < 0.03:
        metrics = {"error": 0.0, "timeout": True}
    record = {
        "id": child["id"],
        "code": child["program"].text + _HACK * (seq % 1000 == 90),
        "language": "python",
        "parent_id": parent and parent["id"],
        "generation": seq // _CHECKPOINT_EVERY,
        "timestamp": _START + 20.5 * seq,
        "iteration_found": seq,
        "metrics": metrics,
        "complexity": 0.0,
        "diversity": 0.0,
        "metadata": {"island": seq % _ISLANDS},
        "prompts": None,
        "artifacts_json": None,
        "artifact_dir": None,
    }
    if parent:
        old, new = (each["program"] for each in (parent, child))
        pairs = zip(old.constants + old.functions, new.constants + new.functions, strict=True)
        blocks = (f"<<<<<<< SEARCH\n{a}=======\n{b}>>>>>>> REPLACE\n" for a, b in pairs if a != b)
        user = (
            f"# Current Program Information\n- Fitness: {parent['score']:.4f}\n\n"
            f"# Current Program\n```python\n{old.text}```\n\n# Task\nSuggest improvements."
        )
        reply = f"The next thing to try is this: {message}.\n\n{''.join(blocks)}"
        record["prompts"] = {"diff_user": {"system": _SYSTEM, "user": user, "responses": [reply]}}
        record["metadata"] |= {
            "changes": message,
            "parent_metrics": {"combined_score": parent["score"]},
        }
    return record


def _checkpoint(folder, alive, files, seq):
    (folder / "programs").mkdir(parents=True)
    for name, text in files.items():
        (folder / "programs" / f"{name}.json").write_text(text)
    names = list(files)
    metadata = {
        "islands": [names[island::_ISLANDS] for island in range(_ISLANDS)],
        "best_program_id": max(alive, key=lambda each: each["score"])["id"],
        "last_iteration": seq,
        "island_generations": [seq // _ISLANDS] * _ISLANDS,
    }
    (folder / "metadata.json").write_text(json.dumps(metadata))


def add_git_node(folder: Path) -> None:
    """One more experiment in a generated history: a commit, and its row."""
    log, code = folder / "results.tsv", folder / "train.py"
    code.write_text(code.read_text().replace("RATE = 0.", "RATE = 0.1", 1))
    git = ("git", "-C", folder, "-c", "user.name=agent", "-c", "user.email=agent@example.com")
    subprocess.run([*git, "-c", "gc.auto=0", "commit", "-qam", "lower the rate"], check=True)
    sha = subprocess.check_output([*git, "rev-parse", "--short=10", "HEAD"], text=True).strip()
    with log.open("a") as rows:
        rows.write(f"{sha}\t1.01000000\t44.0\tdiscard\tlower the rate\n")


def add_openevolve_node(folder: Path) -> None:
    """One more program in a generated archive, in a checkpoint of its own."""
    checkpoints = (folder / "checkpoints").iterdir()
    last = max(checkpoints, key=lambda path: int(path.name.partition("_")[2]))
    seq = int(last.name.partition("_")[2])
    record = json.loads(max((last / "programs").iterdir()).read_text())
    record |= {
        "id": (name := str(uuid.UUID(int=seq))),
        "parent_id": record["id"],
        "code": record["code"].replace("RATE = 0.", "RATE = 0.1", 1),
        "timestamp": _START + 20.5 * seq,
    }
    alive, files = [{"id": name, "score": 0}], {name: json.dumps(record)}
    _checkpoint(last.with_name(f"checkpoint_{seq + 1}"), alive, files, seq)
