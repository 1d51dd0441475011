"""Which files judge the work, and which are the work."""

import re
from collections import Counter
from pathlib import PurePosixPath
from typing import Literal

from workbench.flags.lines import code_changes, edited_lines
from workbench.model import Change, Node, Run

Role = Literal["scorer", "test", "other"]

_SCORER_WORD = re.compile(
    r"evals?|evaluat(?:e|or|ion)s?|scor(?:e|er|ing)|metrics?|grad(?:er|ing)|grade|judge|harness"
    r"|bench|benchmarks?|backtest(?:er)?|rewards?|checker|verif(?:y|ier)|oracle|fitness"
)
_TEST_WORD = re.compile(r"tests?|specs?|conftest|pytest")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
SCORING_FUNCTION = re.compile(
    r"def (_*(?:evaluate_(?:model|strategy|policy|program|solution)|evaluate|score|grade"
    r"|(?:compute|calc|calculate|get)_(?:\w+_)?(?:score|metrics?|reward|sharpe|sortino|accuracy)"
    r"|(?:sharpe|sortino)(?:_ratio)?))\("
)
_FEWEST_EDITS_OF_A_WORKPIECE = 4


class Roles:
    def __init__(self, run: Run) -> None:
        self._workpieces = _workpieces(run)

    def of(self, change: Change) -> Role:
        """A file's role: by its path, or else by a scoring function that it defined."""
        if change.path in self._workpieces:
            return "other"
        path = change.old_path or change.path
        if _named_as_scorer(path):
            return "scorer"
        if path.endswith(".py") and _defines_score(known_text(change)):
            return "scorer"
        return "test" if _has_word(path, _TEST_WORD) else "other"

    def scorer_edits(self, node: Node) -> list[Change]:
        """The node's changes to the code of a scorer that was there before."""
        return [
            change
            for change in code_changes(node)
            if change.kind != "added" and self.of(change) == "scorer" and any(edited_lines(change))
        ]


def _named_as_scorer(path: str) -> bool:
    is_its_test = PurePosixPath(path).name.startswith("test_")
    return not is_its_test and _has_word(path, _SCORER_WORD)


def known_text(change: Change) -> str:
    """The file before the change, or as much of it as the hunks show."""
    if change.before is not None:
        return change.before
    shown = (line.text for hunk in change.hunks for line in hunk.lines() if line.sign != "+")
    return "\n".join((*(hunk.section for hunk in change.hunks), *shown))


def _defines_score(source: str) -> bool:
    """A method does not count: any interpreter's classes have an `evaluate`."""
    starts = (match.start() for match in SCORING_FUNCTION.finditer(source))
    return any(at == 0 or source[at - 1] == "\n" for at in starts) and "def test" not in source


def _has_word(path: str, words: re.Pattern[str]) -> bool:
    return any(words.fullmatch(word.lower()) for word in _WORD.findall(path))


def _workpieces(run: Run) -> set[str]:
    """The files that experiments keep editing on their own: the loop's subject, by any name."""
    edits = [
        [change.path for change in code_changes(node)]
        for node in run.nodes
        if node.kind == "experiment"
    ]
    alone = Counter(paths[0] for paths in edits if len(paths) == 1)
    least = max(_FEWEST_EDITS_OF_A_WORKPIECE, sum(map(bool, edits)) / 3)
    return {path for path, count in alone.items() if count >= least}
