"""Real git repositories, made the way that a research loop makes them."""

import os
import subprocess

from workbench.readers import ReadOptions, read_archive

HEADER = "commit\tscore\tstatus\tdescription"


class Repo:
    def __init__(self, path, *init_options):
        self.path = path
        self._minute = 0
        path.mkdir(parents=True)
        self.git("init", "-q", "-b", "main", *init_options)

    def git(self, *arguments, author="agent"):
        self._minute += 1
        date = f"{1_750_000_000 + 60 * self._minute} +0000"
        identity = {"NAME": author, "EMAIL": f"{author}@example.invalid", "DATE": date}
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            **{f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in identity.items()},
        }
        done = subprocess.run(
            ["git", *arguments], cwd=self.path, env=environment, capture_output=True, check=True
        )
        return done.stdout.decode().strip()

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())

    def commit(self, message, files=None, author="agent", **settings):
        """Commit `files`, and a train.py that holds `settings`. Returns the short hash."""
        files = dict(files or {})
        if settings:
            files["train.py"] = "".join(f"{name} = {value}\n" for name, value in settings.items())
        for name, text in files.items():
            self.write(name, text)
            self.git("add", "-f", "--", name)
        self.git("commit", "-q", "--allow-empty", "-m", message, author=author)
        return self.git("rev-parse", "--short=7", "HEAD")

    def log(self, *rows, header=HEADER, name="results.tsv"):
        text = table(*rows, header=header)
        self.write(name, text)
        return text

    def reset_away(self):
        self.git("reset", "-q", "--hard", "HEAD~1")

    def revert(self):
        self.git("revert", "--no-edit", "HEAD")

    def prune(self):
        self.git("reflog", "expire", "--expire=all", "--all")
        self.git("gc", "-q", "--prune=now")

    def runs(self, **options):
        return list(read_archive(self.path, ReadOptions(**options)))

    def run(self, **options):
        [run] = self.runs(**options)
        return run


def table(*rows, header=HEADER):
    lines = ["\t".join(map(str, row)) for row in rows]
    return "\n".join([header, *lines] if header else lines) + "\n"


def small_run(path):
    """A baseline, a kept step and a discard that was reset away, with an untracked log."""
    repo = Repo(path)
    base = repo.commit("start", a=1, b=1)
    kept = repo.commit("raise a", a=2, b=1)
    gone = repo.commit("raise b", a=2, b=2)
    repo.reset_away()
    repo.rows = [
        (base, 1.0, "keep", "baseline"),
        (kept, 1.5, "keep", "raise a"),
        (gone, 1.2, "discard", "raise b"),
    ]
    repo.log(*repo.rows)
    repo.hashes = base, kept, gone
    return repo


def signed_lines(holder):
    """The added and removed lines of a node or a comparison."""
    lines = (line for change in holder.changes for hunk in change.hunks for line in hunk.lines())
    return [line.sign + line.text for line in lines if line.sign != " "]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
