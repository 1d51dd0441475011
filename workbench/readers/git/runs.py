"""Which of a repository's logs are its runs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache

from workbench._util.text import counted
from workbench.errors import ArchiveError
from workbench.model import Problem
from workbench.readers.base import Memo, NoRunError, ReadOptions
from workbench.readers.brief import is_brief, is_readme
from workbench.readers.git.history import Commit, CommitGraph, start_log
from workbench.readers.git.joining import Join, join
from workbench.readers.git.logs import (
    FoundLog,
    LogFinder,
    Parsed,
    is_named_like_log,
    is_table,
)
from workbench.readers.git.messages import COMMIT_MESSAGES, is_squash, log_from_messages
from workbench.readers.git.repository import Repository

_MOST_BRANCHES = 20  # whose commit messages are read


@dataclass(frozen=True)
class JoinedLog:
    found: FoundLog
    join: Join
    ref: str  # the branch that holds the run
    line: set[str]  # that branch's history, up to where the log ends
    reach: set[str]  # as much of the branch as may hold experiments that the log lacks

    @property
    def shas(self) -> set[str]:
        return {commit.sha for commit in self.join.found}


class RunFinder:
    """A repository's history and logs, and the runs that they make."""

    def __init__(self, repository: Repository, options: ReadOptions, memo: Memo[Parsed]) -> None:
        self._repository = repository
        self._options = options
        self._refs = repository.refs()
        self._branches = {
            name.split("/", 2)[2]: sha
            for name, sha in self._refs.items()
            if name.startswith(("refs/heads/", "refs/remotes/")) and not name.endswith("/HEAD")
        }
        head, self._tip = self._tips()
        self._reflog = self._commits(repository.reflog()).values()
        tips = {self._tip, *self._branches.values(), *self._reflog}
        git_log = start_log(repository, tips)
        self._finder = finder = LogFinder(repository, options, memo)
        self._is_checked_out = head == self._tip
        self._documents: dict[tuple[str, str, bool], Mapping[str, str]] = {}
        if options.log:
            self._logs = finder.named(options.log, self._tip, head)
        else:
            self._logs = finder.all(self._tip, self._branches.values())
        self.problems = finder.problems
        named = {row.commit for found in self._logs for row in found.log.rows if row.commit}
        self.history = CommitGraph(git_log())
        hashes = self.history.by_prefix(named)
        hashes |= self._commits(named - hashes.keys())
        revisions = (found.revision for found in self._logs if found.revision)
        if loose := {*hashes.values(), *revisions}.difference(self.history.commits):
            self.history = CommitGraph(start_log(repository, tips | loose)())
        self._hashes = {name: self.history.commits[sha] for name, sha in hashes.items()}
        self._line_of = cache(self.history.ancestry)
        self._own = self._line_of(self._tip)
        on_branches = self.history.ancestry(*self._branches.values()) if self._reflog else set()
        self._reset_away = set(self._reflog) - on_branches

    def runs(self) -> list[JoinedLog]:
        """The latest first."""
        logs = [self._joined(found) for found in self._logs]
        if self._options.log:
            return logs
        tables = [log for log in logs if not log.found.is_page]
        # Beside a log that a program can read, a page with a table is a report on it.
        if any(log.found.is_current and self._is_substantial(log) for log in tables):
            logs = tables
        logs = _without_borrowed_commits(logs)
        runs = [log for log in logs if self._belongs(log)]
        in_messages = self._from_messages(after=runs)
        stranded = [log for log in logs if self._could_stand_alone(log)]
        # Squashing loses a log's commits. A fork's upstream wrote its log before the fork's run.
        others = [run for run in (*runs, *in_messages) if run.found.is_current]
        runs += [log for log in stranded if self._is_own(log, others)] + in_messages
        if all(map(_is_of_squashes, runs)) and not self._options.ref:
            runs = [log for log in logs if log.join.found] or self._on_other_branches() or runs
        runs = runs or stranded or [log for log in logs if _is_page_of_scores(log.found)]
        if not runs:
            raise self._no_run(logs)
        chosen = {log.found.log.run_id for log in runs}
        left = (log for log in logs if log.found.log.run_id not in chosen and not log.found.is_page)
        self.problems += self._passed_over(
            log for log in left if log.found.is_current or not self._options.ref
        )
        runs.sort(key=self._standing, reverse=True)
        if any(not log.join.found for log in runs):  # the subjects may only echo its scores
            runs.sort(key=lambda log: log.found.path == COMMIT_MESSAGES)
        return runs

    def documents(self, log: JoinedLog) -> Mapping[str, str]:
        """What the repository said of the run while it ran."""
        found, commits = log.found, log.join.found
        is_here = not commits or any(commit.sha in self._own for commit in commits)
        revision = found.revision or (self._tip if is_here else commits[-1].sha)
        on_disk = self._is_checked_out and revision == self._tip
        now = self._documents_at(found.path, revision, on_disk)
        if not commits or (last := commits[-1].sha) == revision:
            return now
        # A later commit may have deleted the brief, or rewritten it for the next run.
        later = self._documents_at(found.path, revision, on_disk=False)
        then = self._documents_at(found.path, last, on_disk=False)
        briefs = {path: then[path] for path in then if is_brief(path) and not is_readme(path)}
        if briefs.items() <= later.items():
            return now
        return {f"{last[:7]}:{path}": text for path, text in briefs.items()} | dict(now)

    def _documents_at(self, log: str, revision: str, on_disk: bool) -> Mapping[str, str]:
        key = log.rpartition("/")[0], revision, on_disk
        if key not in self._documents:
            self._documents[key] = self._finder.documents(log, revision, on_disk)
        return self._documents[key]

    def _is_named(self, log: JoinedLog) -> bool:
        """Whether a brief names the log's file."""
        name = re.compile(rf"(?<![\w-]){re.escape(log.found.path.rpartition('/')[2])}")
        return any(is_brief(path) and name.search(t) for path, t in self.documents(log).items())

    def _could_stand_alone(self, log: JoinedLog) -> bool:
        """A log none of whose commits are here must show in some other way that it is a run's."""
        found, rows = log.found, log.found.log.rows
        if log.join.found or not (found.is_current and found.log.measures):
            return False
        if any(row.status == "discarded" or row.commit for row in rows):
            return True
        is_likely = is_table(found.path) or (is_named_like_log(found.path) and self._is_named(log))
        return len(rows) > 2 and is_likely

    def _is_substantial(self, log: JoinedLog) -> bool:
        return bool(log.found.log.measures and log.join.found) or self._could_stand_alone(log)

    def _is_own(self, log: JoinedLog, others: Sequence[JoinedLog]) -> bool:
        """Whether a log without commits is a run of this repository, beside these others."""
        if self._options.ref and log.found.revision is None and not self._is_checked_out:
            return False
        return not any(self._predates(log, run) for run in others)

    def _standing(self, log: JoinedLog) -> tuple[object, ...]:
        """The greatest is the latest, of the logs that are here and that the run calls its own."""
        found, commits = log.found, log.join.found
        times = [commit.time for commit in commits] or [r.time for r in found.log.rows if r.time]
        written = self.history.commits.get(found.written or "")
        time = max(times, default=written.time if written else datetime.min)
        order = max((commit.order for commit in commits), default=written.order if written else 0)
        is_own = found.is_current and bool(found.log.metric or self._is_named(log))
        is_log = bool(commits) or is_named_like_log(found.path)  # and not the task's data
        depth = found.path.count("/")
        return found.is_current, is_own, is_log, time, order, -depth, is_table(found.path)

    def _tips(self) -> tuple[str | None, str]:
        ref, folder = self._options.ref, self._repository.folder
        names = ["HEAD", ref or "HEAD", f"origin/{ref}" if ref else "HEAD"]
        head, *asked = (found and found.sha for found in self._repository.look_up(names, "commit"))
        tip = asked[0] or asked[1] or (None if ref else next(iter(self._branches.values()), None))
        if tip:
            return head, tip
        if ref and self._branches:
            some = ", ".join(list(self._branches)[:8])
            raise ArchiveError(f"{folder} has no ref {ref!r}.", f"Its branches include: {some}.")
        raise ArchiveError(f"{folder} is a git repository with no commit that can be read.")

    def _commits(self, names: Iterable[str]) -> dict[str, str]:
        asked = list(names)
        found = zip(asked, self._repository.look_up(asked, "commit"), strict=True)
        return {name: c.sha for name, c in found if c and c.sha.startswith(name)}

    def _joined(self, found: FoundLog) -> JoinedLog:
        rows = found.log.rows
        named = [self._hashes[row.commit] for row in rows if row.commit in self._hashes]
        ref, branch = self._branch_holding(named)
        line = branch
        # A log that was later wiped, or that is read at an old commit, ends at that commit.
        if found.revision in line:
            until = self.history.ancestry(found.revision)
            line = until if all(c.sha in until for c in named if c.sha in line) else line
        free = self.history.in_order(line | self._reset_away)
        # Without the other logs, there is no telling whose the later commits are.
        reach = line if self._options.log else branch
        return JoinedLog(found, join(rows, self._hashes, free), ref, line, reach)

    def _branch_holding(self, commits: Sequence[Commit]) -> tuple[str, set[str]]:
        """The ref, unless another branch has more of the commits."""
        own_name = next((name for name, sha in self._branches.items() if sha == self._tip), "HEAD")
        best = self._options.ref or own_name, self._own
        shas = {commit.sha for commit in commits} - self._reset_away
        for name, tip in self._branches.items():
            if shas <= best[1] or (self._options.ref and self._options.log):
                break
            line = self._line_of(tip)
            if len(shas & line) > len(shas & best[1]):
                best = name, line
        return best

    def _belongs(self, log: JoinedLog) -> bool:
        """Whether it is a run of the ref. Without --ref, any current log counts."""
        commits = log.join.found
        if not commits or not log.found.log.measures:
            return False
        if log.found.is_current and not self._options.ref:
            return True
        held = [commit.sha in self._own for commit in commits if commit.sha in log.line]
        return 2 * sum(held) > len(held) or any(c.sha == self._tip for c in commits[1:])

    def _predates(self, log: JoinedLog, run: JoinedLog) -> bool:
        """Whether git last saw the log change before the run began."""
        written = self.history.commits.get(log.found.written or "")
        return written is not None and written.order < run.join.found[0].order

    def _from_messages(self, after: Sequence[JoinedLog]) -> list[JoinedLog]:
        """Scores in the subjects of the commits that no log covers."""
        covered = self.history.ancestry(
            *(commit.sha for log in after for commit in log.join.found),
            *(log.found.revision for log in after if not log.found.is_current),
        )
        commits = self.history.in_order(self._own - covered)
        if not after:
            commits = self.history.in_order(self._own | self._reset_away)
        log = log_from_messages(commits, self._options.metric)
        # The last few experiments of a logged run may be waiting for their rows.
        if log is None or any(log.measures[0] in run.found.log.measures for run in after):
            return []
        self._hashes |= {commit.sha: commit for commit in commits}
        return [self._joined(FoundLog(log, COMMIT_MESSAGES))]

    def _on_other_branches(self) -> list[JoinedLog]:
        """Scores in the subjects of the latest branches. A loop is often told not to merge."""
        tips = self.history.in_order({*self._branches.values()} - self._own)
        runs: list[JoinedLog] = []
        for tip in reversed(tips[-_MOST_BRANCHES:]):
            commits = self.history.in_order(self._line_of(tip.sha))
            if log := log_from_messages(commits, self._options.metric):
                self._hashes |= {commit.sha: commit for commit in commits}
                run = self._joined(FoundLog(log, COMMIT_MESSAGES))
                is_known = any(log.run_id == other.found.log.run_id for other in runs)
                runs += [run] * (not is_known and not _is_of_squashes(run))
        return runs

    def _passed_over(self, logs: Iterable[JoinedLog]) -> list[Problem]:
        problems = []
        for log in logs:
            rows = counted(len(log.found.log.rows), "row")
            if log.join.found and log.found.log.measures:
                cause = f"its {rows} are another branch's run; load it with --ref {log.ref}"
            elif self._could_stand_alone(log):
                cause = f"none of its {rows} has a commit here, so it may be inherited; see --log"
            else:
                continue
            problems.append(Problem(log.found.log.source, f"skipped: {cause}"))
        return problems

    def _no_run(self, logs: Sequence[JoinedLog]) -> ArchiveError:
        where = self._repository.folder
        passed_over = [*self.problems, *self._passed_over(logs)]
        causes = "".join(f" {problem.source} was {problem.message}." for problem in passed_over[:2])
        return (ArchiveError if causes else NoRunError)(
            f"{where} is a git repository, but no score log or scored commits were found.{causes}",
            "Name the log with --log FILE or REV:FILE, or the run's branch with --ref.",
        )


def _is_of_squashes(run: JoinedLog) -> bool:
    """Whether its nodes are whole runs, merged from the branches that hold their steps."""
    commits = run.join.found
    return run.found.path == COMMIT_MESSAGES and 2 * sum(map(is_squash, commits)) > len(commits)


def _is_page_of_scores(found: FoundLog) -> bool:
    return (
        found.is_page and found.is_current and bool(found.log.measures) and len(found.log.rows) > 2
    )


def _without_borrowed_commits(logs: Sequence[JoinedLog]) -> list[JoinedLog]:
    """Every run has an "exp1". A tag alone takes no commit from a log with a better claim."""
    claimed = {sha for log in logs if not log.join.by_tags_alone for sha in log.shas}
    return [
        replace(log, join=Join([None] * len(log.join.commits)))
        if log.join.by_tags_alone and 2 * len(log.shas & claimed) > len(log.shas)
        else log
        for log in logs
    ]
