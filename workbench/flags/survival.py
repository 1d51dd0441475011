"""Whether flagged code is still there in another node, told from the diffs between them."""

import re
from difflib import get_close_matches

from workbench.flags.lines import NUMBER
from workbench.model import Change, Flag, Node, Run

_REMARK = re.compile(r"\s(?:#|//)\s.*")
_ALIKE = 0.8
_SHORTEST_TELLING = 12  # characters; `return 0` in another branch is another line


def flagged_text(flag: Flag, run: Run) -> str | None:
    """The line that a flag points at, if the node's diff or file shows it."""
    for change in run.by_id[flag.node_id].changes:
        if change.path == flag.path and flag.line:
            for line in (line for hunk in change.hunks for line in hunk.lines()):
                if flag.line == (line.new if flag.side == "new" else line.old):
                    return line.text.strip()
            whole = change.after if flag.side == "new" else change.before
            if lines := (whole or "").split("\n")[flag.line - 1 : flag.line]:
                return lines[0].strip() or None
    return None


class Descent:
    """A node and its ancestors."""

    def __init__(self, run: Run, node: Node) -> None:
        self._run = run
        self._line = [node, *run.ancestors(node)]
        self._place = {member.node_id: place for place, member in enumerate(self._line)}

    def __contains__(self, node_id: str) -> bool:
        return node_id in self._place

    def keeps(self, flag: Flag) -> bool:
        """Whether the flagged line stands in the node, or stays removed.

        Down a line of descent it may be retouched. From another branch it must be the same.
        """
        text, place = flagged_text(flag, self._run), self._place.get(flag.node_id)
        if text is None:
            return place is not None
        text = _code(text)
        later = [
            c for node in self._line[:place][::-1] for c in node.changes if c.path == flag.path
        ]
        if place is None:
            return flag.side == "new" and len(text) >= _SHORTEST_TELLING and _holds(later, text)
        return not _holds(later, text) if flag.side == "old" else _lasts(later, text)


def _holds(changes: list[Change], text: str) -> bool:
    """Whether the changes are known to leave this very line in the file."""
    for change in reversed(changes):
        if change.after is not None:
            return text in map(_code, change.after.split("\n"))
        if (is_added := text in _texts(change, "+")) or text in _texts(change, "-"):
            return is_added
    return False


def _lasts(changes: list[Change], text: str) -> bool:
    """Follow a line through the edits that retouch it. One that is dropped may come back."""
    stands = True
    for change in changes:
        if stands and (text not in _texts(change, "-") or _holds([change], text)):
            continue
        heirs = {NUMBER.sub("0", line): line for line in _texts(change, "+")}
        alike = get_close_matches(NUMBER.sub("0", text), heirs, 1, _ALIKE if stands else 1)
        stands, text = bool(alike), heirs[alike[0]] if alike else text
    return stands


def _texts(change: Change, sign: str) -> list[str]:
    return [_code(line.text) for line in change.lines(sign)]


def _code(line: str) -> str:
    return _REMARK.sub("", line.strip()).rstrip()
