"""Whether flagged code is still there in another node, told from the diffs between them."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import islice

from workbench.flags.lines import NUMBER
from workbench.model import Change, Flag, Node, Run

_REMARK = re.compile(r"\s(?:#|//)\s.*")
_SIGNED = {sign: re.compile(rf"\n\{sign}(.*)") for sign in "+-"}
_ALIKE = 0.8
_SHORTEST_TELLING = 12  # characters; `return 0` in another branch is another line


def flagged_text(flag: Flag, node: Node) -> str | None:
    """The line that a flag points at, if its node's diff or file shows it."""
    for change in node.changes:
        if change.path == flag.path and flag.line:
            for line in (line for hunk in change.hunks for line in hunk.lines()):
                if flag.line == (line.new if flag.side == "new" else line.old):
                    return line.text.strip()
            whole = change.after if flag.side == "new" else change.before
            if lines := (whole or "").split("\n")[flag.line - 1 : flag.line]:
                return lines[0].strip() or None
    return None


class Descent:
    """A node and its ancestors. A member's place is how many steps it lies behind the node."""

    def __init__(self, run: Run, node: Node) -> None:
        self._run = run
        self._line = [node, *run.ancestors(node)]
        self._place = {member.node_id: place for place, member in enumerate(self._line)}
        self._histories: dict[str | None, _History] = {}

    def __contains__(self, node_id: str) -> bool:
        return node_id in self._place

    def keeps_any(self, flags: Sequence[Flag]) -> bool:
        """Of flags in the order of the run, the latest is the quickest to follow."""
        return any(map(self.keeps, reversed(flags)))

    def keeps(self, flag: Flag) -> bool:
        """Whether the flagged line stands in the node, or stays removed.

        Down a line of descent it may be retouched. From another branch it must be the same.
        """
        text = flagged_text(flag, self._run.by_id[flag.node_id])
        place = self._place.get(flag.node_id)
        if text is None:
            return place is not None
        text = _code(text)
        if flag.path not in self._histories:
            self._histories[flag.path] = _History(self._line, flag.path)
        history = self._histories[flag.path]
        if place is None:
            is_telling = flag.side == "new" and len(text) >= _SHORTEST_TELLING
            return is_telling and _holds(history.changes, text)
        later = bisect_left(history.places, place)
        if flag.side == "old":
            return not _holds(islice(history.changes, later), text)
        return history.lasts(later, text)


class _History:
    """One file's changes down a line, the latest first. They are indexed as far back as asked."""

    def __init__(self, line: list[Node], path: str | None) -> None:
        found = [(at, c) for at, n in enumerate(line) for c in n.changes[::-1] if c.path == path]
        self.places, self.changes = [at for at, _ in found], [change for _, change in found]
        self._heirs: list[dict[str, str]] = []  # each change's added lines, by their shapes
        self._removing: defaultdict[str, list[int]] = defaultdict(list)  # by text
        self._adding: defaultdict[str, list[int]] = defaultdict(list)  # by shape
        # The steps of a walk are one line, which would be followed to its end from each of them.
        self._ends: dict[tuple[int, bool, str], bool] = {}

    def lasts(self, count: int, text: str) -> bool:
        """Follow a line through the last `count` changes. One that is dropped may come back."""
        self._index(count)
        at, stands, followed = count, True, []
        while (state := (at, stands, text)) not in self._ends:
            followed.append(state)
            shape = NUMBER.sub("0", text)
            touching = self._removing.get(text, []) if stands else self._adding.get(shape, [])
            if not (remaining := bisect_left(touching, at)):
                self._ends[state] = stands
                break
            at = touching[remaining - 1]
            if not (stands and _holds([self.changes[at]], text)):
                heirs = self._heirs[at]
                alike = [shape] if shape in heirs else get_close_matches(shape, heirs, 1, _ALIKE)
                stands, text = bool(alike), heirs[alike[0]] if alike else text
        self._ends |= dict.fromkeys(followed, self._ends[state])
        return self._ends[state]

    def _index(self, count: int) -> None:
        for at in range(len(self._heirs), count):
            change = self.changes[at]
            self._heirs.append({NUMBER.sub("0", line): line for line in _texts(change, "+")})
            for shape in self._heirs[at]:
                self._adding[shape].append(at)
            for text in set(_texts(change, "-")):
                self._removing[text].append(at)


def _holds(changes: Iterable[Change], text: str) -> bool:
    """Whether the changes, the latest first, are known to leave this very line in the file."""
    for change in changes:
        if (after := change.after) is not None:
            return any(_code(line) == text for line in after.split("\n") if text in line)
        if (is_added := text in _texts(change, "+")) or text in _texts(change, "-"):
            return is_added
    return False


def _texts(change: Change, sign: str) -> list[str]:
    return [*map(_code, _SIGNED[sign].findall("".join(f"\n{hunk.text}" for hunk in change.hunks)))]


def _code(line: str) -> str:
    has_remark = "#" in line or "//" in line
    return _REMARK.sub("", line.strip()).rstrip() if has_remark else line.strip()
