"""Which nodes of a run are repeats of one another: the same code, run with the same settings.

Where the code is gone, a row's message must say so. "Re-run with a larger batch" is an edit, so a
message counts only if, beside the words that mark a re-run, it says nothing, names an earlier row,
or remarks on the noise.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from workbench.flags.trajectory import handed_down
from workbench.model import SETTINGS, Change, Node, Run
from workbench.model.compressed import text_digest

# For each file that differs from the root's, in order: its path, first version and present one.
_Version = bytes | str
_Code = tuple[tuple[str, _Version, _Version], ...]

_ONCE_MORE = re.compile(r"\W+(again|run|take|seed|#)[\W\d]*", re.IGNORECASE)
_LOGGED_AGAIN = re.compile(r"([0-9a-f]{7}.*)~\d+")  # the id of a later row for one commit


def twins(run: Run) -> dict[str, str]:
    """For each node, the first that is known to have had its code and settings: often itself."""
    same_code = _same_code(run)
    first: dict[tuple[str, str | None], str] = {}
    return {
        node.node_id: first.setdefault(
            (same_code[node.node_id], node.tags.get(SETTINGS)), node.node_id
        )
        for node in run.nodes
    }


def _same_code(run: Run) -> dict[str, str]:
    earlier = dict(_logged_again(run))
    repeated = reruns(run)
    repeated |= {
        later: original
        for later, original in earlier.items()
        if _repeats(run.by_id[later], original)
    }
    # Rows that share a commit but describe different edits were not all run on that commit.
    unsure = {later for later in earlier if later not in repeated}
    unsure |= {earlier[later].node_id for later in unsure if run.by_id[later].changes}
    codes = handed_down(run, partial(_code, run))
    first: dict[_Code, str] = {}
    found: dict[str, str] = {}
    for node in run.nodes:
        key = codes[node.node_id]
        if original := repeated.get(node.node_id):
            found[node.node_id] = found.get(original.node_id, original.node_id)
            first.setdefault(key, found[node.node_id])
        elif node.node_id in unsure:
            found[node.node_id] = node.node_id
        else:
            found[node.node_id] = first.setdefault(key, node.node_id)
    return found


def _logged_again(run: Run) -> Iterator[tuple[str, Node]]:
    """Each later row for a commit, and the first row for it."""
    for node in run.nodes:
        if (again := _LOGGED_AGAIN.fullmatch(node.node_id)) and again[1] in run.by_id:
            yield node.node_id, run.by_id[again[1]]


def _repeats(later: Node, original: Node) -> bool:
    added = later.message.removeprefix(original.message)
    if later.message == original.message or _ONCE_MORE.fullmatch(added):
        return True
    return later.status == "kept" and not (later.changes or later.message)


def _code(run: Run, node: Node, inherited: _Code | None) -> _Code:
    if inherited is None or node.code is None or not (node.changes or _ran_unchanged(run, node)):
        return (("", "", node.node_id),)  # like nothing before it
    code = {file[0]: file for file in inherited}
    for change in node.changes:
        before, after = _versions(change, node)
        original = earlier[1] if (earlier := code.pop(change.path, None)) else before
        if original != after:
            code[change.path] = change.path, original, after
    return tuple(sorted(code.values()))


def _versions(change: Change, node: Node) -> tuple[_Version, _Version]:
    before, after = text_digest(change, "before"), text_digest(change, "after")
    if change.kind != "modified" or before == after or before is None or after is None:
        return "", node.node_id
    return before, after


def _ran_unchanged(run: Run, node: Node) -> bool:
    """Whether a node that shows no change really ran its parent's code.

    A loop often undoes a discard and then logs it, under a commit that holds none of it.
    """
    if node.kind == "baseline" and run.by_id[node.parent_id or ""].code is None:
        return False  # there was nothing to compare it with
    return node.commit_sha is None or node.status != "discarded"


_SEED = (
    r"(?:(?:random|rng|new|different|another|other|fresh|second|third)\W+)*seeds?(?![a-z])"
    r"(?:[\W_]*(?:to\W+)?\d+)*"
)
_UNCHANGED = (  # these need no support from the rest of the message
    r"(?:no|zero|without(?: any)?)[ -](?:code|source)[ -](?:change|edit)s?"
    r"|(?:same|identical|unchanged|unmodified) (?:code|commit)(?! (?:in|path|for)\b)"
    r"|code (?:is )?unchanged"
    r"|to (?:measure|estimate|quantify|gauge|check) (?:\w+ ){0,2}(?:noise|variance|drift)"
)
_AGAIN = (
    r"re-?(?:run|ran|measur|scor|eval|test|check|bench|baselin|confirm|verif|validat)\w*"
    r"|(?:repeat|replica|reproduc|confirm|verif)\w*|again|control|unchanged|no[ -]?op|no changes?"
    r"|(?:noise|variance|stability|sanity)[ -](?:check|probe|test|floor|run|estimate|measurement)"
    r"|baseline\W*(?:run\W*|#)\d+(?:/\d+)?"
    r"|(?:same|identical) (?:config\w*|settings|setup|(?:hyper)?param\w*|as)"
)
_TALLY = r"\W*\d+ ?(?:/|of) ?\d+"  # 2 of 5
_MARK = re.compile(rf"\b(?=[a-z]{{2}})(?:{_UNCHANGED}|{_AGAIN}|{_SEED})\b")  # looks ahead for speed
_SAYS_UNCHANGED = re.compile(rf"\b(?:{_UNCHANGED})\b")
_PADDING = re.compile(
    rf"\b(?:run|take|attempt)(?:{_TALLY}|\W*\d+)\b|^{_TALLY}\W*$|\b\d(?:st|nd|rd|th|x)\b"
    r"|\b(?:a|an|the|of|to|for|on|at|with|and|as|it|is|only|just|try|use|change|runs?|exp"
    r"|experiment|iter|iteration|row|commit|code|config|configuration|prompt|version|state|result"
    r"|score|same|exact|identical|clean|final|second|third|another|once|more|current|best|kept"
    r"|champion|last|previous|above|original|initial|baseline|check|measure|measurement|test"
    r"|benchmark|noise|variance|stability)\b"
)
_CLAUSES = re.compile(r"[:;()\[\]—–]|[,.](?!\d)|\s-+\s")
_REMARK = re.compile(
    r"\b(?:nois[ey]|varian|jitter|luck|fluke|outlier|within|consistent|stable|holds|spread)"
    r"|^\W*\d[\d\W]*(?:[^\W\d]{1,3}\W*)?$|^\s*[-+±]\d[\d.]*%"  # or it gives the result
)
_EDIT = re.compile(
    r"\b(?:with|but|plus|after|using|instead|via|add\w*|remov\w*|increas\w*|decreas\w*|reduc\w*"
    r"|switch\w*|enabl\w*|disabl\w*|fix|larger|smaller|bigger|longer|shorter|more|fewer|new"
    r"|different|batch|epochs?|lr|threads?|flags?|dataset)\b|\s\+\s|[a-z]=|--[a-z]"
)
_ONLY_A_COUNT = re.compile(r"\d{0,2}")
_NAMES_ROW = re.compile(r"\b(?:exp|iter|row|of\b)")
_COMMENT = re.compile(r"\s*(?:#(?!\w)|//|$)")
_HASH = re.compile(r"[0-9a-f]{7}")


class _Reading(NamedTuple):
    """Whom a re-run repeats. "The baseline" may be the first row, or the code as it stands."""

    likely: Node
    other: Node | None = None
    doubt: str = ""  # rows that leave the same thing open are read alike


def reruns(run: Run) -> dict[str, Node]:
    """For each row that says it is a re-run, or differs from one only in seed: that earlier row."""
    readings = dict(_readings(run)) if any(map(_may_repeat, run.nodes[1:])) else {}
    leaning: defaultdict[str, float] = defaultdict(float)
    for node_id, (likely, other, doubt) in readings.items():
        score = run.by_id[node_id].score
        if other and score is not None and likely.score is not None and other.score is not None:
            leaning[doubt] += abs(score - likely.score) - abs(score - other.score)
    # Choosing the nearer score row by row would make the noise look smaller than it is.
    return {
        node_id: other if other and leaning[doubt] > 0 else likely
        for node_id, (likely, other, doubt) in readings.items()
    }


def _may_repeat(node: Node) -> bool:
    return node.kind == "baseline" or _seed(node) is not None or bool(_MARK.search(_subject(node)))


class _Earlier:
    """The rows logged so far."""

    def __init__(self, first: Node) -> None:
        self.first = self.last = first
        self._by_name: dict[str, Node] = {}
        self._by_setup: dict[tuple[str, str | None], Node] = {}
        self.add(first)

    def add(self, node: Node) -> None:
        self.last = self._by_name[_content(node.node_id.lower())] = node
        self._by_setup[_content(_subject(node)), node.tags.get(SETTINGS)] = node

    def like(self, node: Node, words: str) -> Node | None:
        """The latest that is described in these words, and ran with this node's settings."""
        return self._by_setup.get((words, node.tags.get(SETTINGS)))

    def named(self, node: Node, topic: str) -> Node | None:
        """The one that a marked row names, by its id or its description."""
        subject = _subject(node)
        # "Repeat 2" counts the repeats; "repeat exp 2" names a row.
        if topic and topic in self._by_name and (not topic.isdigit() or _NAMES_ROW.search(subject)):
            return self._by_name[topic]
        alike = (self.like(node, words) for words in (_content(subject), topic) if words)
        # An idea that is tried again on later code is a new experiment.
        return next((each for each in alike if each and _is_beside(node, each)), None)


def _readings(run: Run) -> Iterator[tuple[str, _Reading]]:
    earlier = None
    for node in (node for node in run.nodes if node.kind != "unlogged"):
        if earlier is None:
            earlier = _Earlier(node)
            continue
        if _may_repeat(node) and _edits_nothing(node):
            parent = run.by_id.get(node.parent_id or "", earlier.last)
            if reading := _read(node, parent, earlier):
                yield node.node_id, reading
        earlier.add(node)


def _read(node: Node, parent: Node, earlier: _Earlier) -> _Reading | None:
    subject = _subject(node)
    if alike := earlier.like(node, _content(subject)):
        is_second_baseline = alike is earlier.last and node.kind == alike.kind == "baseline"
        if is_second_baseline or _is_reseeded(node, alike):
            return _Reading(alike)
    if not (mark := _MARK.search(subject)):
        return None
    # What it speaks of, besides the re-run and any remarks on the result.
    clauses = _CLAUSES.split(subject[mark.end() :])
    told = (each for each in clauses if _EDIT.search(each) or not _REMARK.search(each))
    topic = _content(subject[: mark.end()] + ";".join(told))
    if named := earlier.named(node, topic):
        return _Reading(named)
    return _unnamed(subject, topic, parent, earlier) if _is_bare(subject, topic) else None


def _is_bare(subject: str, topic: str) -> bool:
    """Whether it describes no edit."""
    if _SAYS_UNCHANGED.search(subject):
        return not topic or not _EDIT.search(_MARK.sub("", subject))
    marked = (_content(clause) for clause in _CLAUSES.split(subject) if _MARK.search(clause))
    return bool(_ONLY_A_COUNT.fullmatch(topic)) and any(map(_ONLY_A_COUNT.fullmatch, marked))


def _unnamed(subject: str, topic: str, parent: Node, earlier: _Earlier) -> _Reading:
    first, before = earlier.first, earlier.last
    if re.search(r"\b(?:original|initial)\b", subject):
        return _Reading(first)
    if "baseline" in subject:
        return _Reading(parent, first, "baseline")
    is_standing = _SAYS_UNCHANGED.search(subject) and not topic
    if is_standing or re.search(r"\b(?:best|current|kept|champion)\b", subject):
        return _Reading(parent)
    if before.score is None and "confirm" not in subject:
        return _Reading(before)  # another go at what crashed
    return _Reading(parent, before, "the row before")


def _is_beside(node: Node, earlier: Node) -> bool:
    return node.parent_id in (earlier.node_id, earlier.parent_id)


def _is_reseeded(node: Node, earlier: Node) -> bool:
    """Of two rows that describe the same thing. A loop may also draw a seed for every new edit."""
    if _seed(node) is None or _seed(node) == _seed(earlier):
        return False
    if node.message:
        return _is_beside(node, earlier) or SETTINGS in node.tags
    return SETTINGS in node.tags and not _HASH.match(node.node_id)


def _seed(node: Node) -> float | None:
    return node.metrics.get("seed", node.metrics.get("random_seed"))


def _edits_nothing(node: Node) -> bool:
    """As far as its diff is known: nothing but comments and the value of a seed."""

    def lines(sign: str) -> list[str]:
        texts = (line.text for change in node.changes for line in change.lines(sign))
        code = (text for text in texts if not _COMMENT.match(text))
        return [re.sub(r"(?i)(seed\w*|random_state)\W+\d+", r"\1", text) for text in code]

    return all(change.hunks for change in node.changes) and lines("-") == lines("+")


def _subject(node: Node) -> str:
    return node.message.partition("\n")[0].lower()


def _content(text: str) -> str:
    """What is left of a description without the words that any re-run could have."""
    spaced = re.sub(r"\b(?:exp|iter)[_-]?0*(?=\d)", "exp ", text)
    return " ".join(re.findall(r"\w+(?:\.\d+)?", _PADDING.sub(" ", _MARK.sub(" ", spaced))))
