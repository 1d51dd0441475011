"""Unified diffs: read them, make them, apply them and write them out.

Lines end at "\n" and nowhere else, as in git: a carriage return or a form feed is content.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import Match, SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from msgspec import structs

from workbench._util.text import counted, one_line
from workbench.model import Change, ChangeKind, DiffLine, Hunk


class LineMatcher(SequenceMatcher[str]):
    """difflib's matches, found without trying every line where most lines are the same."""

    b2j: dict[str, list[int]]  # where each line is in `new`, unless it is there too often to tell

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__(None, old, new)
        self._old, self._new = old, new
        self._telling = [line if line in self.b2j else None for line in old]

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        old, new = self._old, self._new
        ahi, bhi = len(old) if ahi is None else ahi, len(new) if bhi is None else bhi
        i, j, size = self._longest_telling(alo, ahi, blo, bhi)
        while i > alo and j > blo and old[i - 1] == new[j - 1]:
            i, j, size = i - 1, j - 1, size + 1
        while i + size < ahi and j + size < bhi and old[i + size] == new[j + size]:
            size += 1
        return Match(i, j, size)

    def _longest_telling(self, alo: int, ahi: int, blo: int, bhi: int) -> tuple[int, int, int]:
        """With a match of n lines in hand, a rival must cover one of every n: skip the others."""
        old, new = self._telling, self._new
        best, size, probe = (alo, blo), 0, alo
        while probe < ahi:
            for place in self.b2j.get(self._old[probe], ()):
                if blo <= place < bhi:
                    shift, start, end = place - probe, probe, probe + 1
                    first, last = max(alo, blo - shift), min(ahi, bhi - shift)
                    while start > first and old[start - 1] == new[start - 1 + shift]:
                        start -= 1
                    while end < last and old[end] == new[end + shift]:
                        end += 1
                    if end - start > size or (
                        end - start == size and (start, start + shift) < best
                    ):
                        best, size = (start, start + shift), end - start
            probe += size or 1
        return *best, size


_HEADER = re.compile(
    r"""^(?:
        diff\ --git\ (?P<pair>.+)\n
        (?P<extended>(?:
            (?:(?:old|new|new\ file|deleted\ file)\ mode|(?:rename|copy)\ (?:from|to)
            |(?:(?:dis)?similarity\ )?index)\ .*\n
        )*+)
      | (?:diff\ -.*\n|Index:\ .*\n=+\n)?(?=---\ .*\n\+\+\+\ .*\n\Z|Binary\ files\ .+\ differ$)
    )(?:
        ---\ (?P<old>.*)\n\+\+\+\ (?P<new>.*)\n
      | Binary\ files\ (?P<binary>.+)\ differ\n
      | (?P<blob>GIT\ binary\ patch\n(?:(?:literal|delta)\ \d+\n(?:\S+\n)*+\n?)*+)
    )?""",
    re.M | re.X,
)
_MOVE = re.compile(r"^(rename|copy) from (.+)\n\1 to (.+)", re.M)
_ABSENT = re.compile(r"(/dev/null|NUL)(\t.*)?|[^\t]*\t(1970-01-01|1969-12-31) .*")  # diff -N
_ESCAPES = {"\t": "\\t", "\n": "\\n", "\r": "\\r", '"': '\\"', "\\": "\\\\"}
_LETTERS = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))


class Header(NamedTuple):
    change: Change  # without its hunks
    start: int
    end: int
    promises_hunks: bool


def find_header(text: str, position: int) -> Header | None:
    """The next file header in a text that ends where the next hunk starts."""
    match = _HEADER.search(text, position)
    if not match:
        return None
    change = _change(match)
    edited = change.kind == "modified" and "old mode" not in (match["extended"] or "")
    promises_hunks = match["new"] is not None or (edited and not change.binary)
    return Header(change, match.start(), match.end(), promises_hunks)


def format_header(change: Change) -> str:
    source = change.old_path or change.path
    old, new = _quote(f"a/{source}"), _quote(f"b/{change.path}")
    lines = [f"diff --git {old} {new}"]
    if source != change.path:
        verb = "copy" if change.kind == "added" else "rename"
        lines += [f"{verb} from {_quote(source)}", f"{verb} to {_quote(change.path)}"]
    elif change.kind == "added":
        lines, old = [*lines, "new file mode 100644"], "/dev/null"
    elif change.kind == "deleted":
        lines, new = [*lines, "deleted file mode 100644"], "/dev/null"
    if change.hunks:  # a tab marks the end of a name that holds a space
        lines += [f"--- {old}" + "\t" * (" " in old), f"+++ {new}" + "\t" * (" " in new)]
    return "\n".join(lines) + "\n"


def _change(header: re.Match[str]) -> Change:
    extended, binary = header["extended"] or "", bool(header["binary"] or header["blob"])
    kind: ChangeKind
    if move := _MOVE.search(extended):
        kind = "renamed" if move[1] == "rename" else "added"
        return Change(_unquote(move[3]), kind=kind, old_path=_unquote(move[2]), binary=binary)
    old, new = header["old"] or "", header["new"] or ""
    if header["binary"]:
        old, new = _halves(header["binary"], " and ")
    added = "new file mode" in extended or _ABSENT.fullmatch(old)
    deleted = "deleted file mode" in extended or _ABSENT.fullmatch(new)
    kind = "added" if added else "deleted" if deleted else "modified"
    if header["pair"] and (added or deleted or not new):
        old, new = _halves(header["pair"], " ")
    old, new = (_unquote(name.partition("\t")[0]) for name in (old, new))
    return Change(_path(old, new), kind=kind, binary=binary)


def _halves(pair: str, separator: str) -> tuple[str, str]:
    """Two names that may hold the separator. They are of one length where they name one file."""
    half = (len(pair) - len(separator)) // 2
    if pair[half:].startswith(separator):
        return pair[:half], pair[half + len(separator) :]
    old, _, new = pair.partition(separator)
    return old, new


def _path(old: str, new: str) -> str:
    """The path without the prefix that tells the two sides apart, such as a/ and b/."""
    if old == new:
        return new
    rest = new.partition("/")[2]
    if rest and rest == old.partition("/")[2]:
        return rest
    return old.removeprefix("a/") if _ABSENT.fullmatch(new) else new.removeprefix("b/")


def _unquote(name: str) -> str:
    if len(name) < 2 or not name[0] == name[-1] == '"':
        return name

    def byte(escape: re.Match[bytes]) -> bytes:
        code = escape[1]
        return bytes([int(code, 8) if len(code) == 3 else _LETTERS.get(code[0], code[0])])

    quoted = name[1:-1].encode(errors="replace")
    return re.sub(rb"\\([0-3][0-7]{2}|.)", byte, quoted).decode(errors="replace")


def _quote(name: str) -> str:
    quoted = re.sub(r'[\x00-\x1f"\\]', lambda m: _ESCAPES.get(m[0], f"\\{ord(m[0]):03o}"), name)
    return name if quoted == name and name == name.strip() else f'"{quoted}"'


_NO_NEWLINE = "\\ No newline at end of file\n"
_CUT_SHORT = "is cut short"
# No line of a hunk's body starts like either of these, not even in a diff of a diff.
_HUNK_HEADER = re.compile(  # looks behind for the line's start: ^ would be tried at each character
    r"@@ -(?<![^\n]@@ -)(\d{1,9})(?:,\d{1,9})? \+(\d{1,9})(?:,\d{1,9})? @@ ?(.*)\n"
)
_FILE_HEADER = re.compile(r"^(?:diff --git |--- ).*", re.M)
_SECTION = re.compile(r"[A-Za-z_$].{0,79}")  # git's default rule for the text after @@


class ParsedPatch(NamedTuple):
    changes: tuple[Change, ...]
    skipped: tuple[str, ...]  # what could not be read, each starting with "line N: "

    @property
    def cut_short(self) -> bool:
        """Whether lines are missing, so that applying the changes would give the wrong text."""
        return any(note.endswith(_CUT_SHORT) for note in self.skipped)


def parse_patch(text: str) -> ParsedPatch:
    """Read all that can be read of a patch. Never raises."""
    text = _as_written(text)
    files: list[tuple[Change, list[Hunk]]] = []
    skipped: list[str] = []

    def note_junk(junk: str, line: int) -> None:
        if lines := [(n, said) for n, said in enumerate(junk.split("\n"), line) if said.strip()]:
            size, start = counted(len(lines), "line"), one_line(lines[0][1][:400], 80)
            skipped.append(f"line {lines[0][0]}: skipped {size} of other text: {start}")

    # One hunk at a time, so that a fault costs only the hunk that holds it.
    line = 1
    starts = [0, *(match.start() for match in _HUNK_HEADER.finditer(text)), len(text)]
    for start, end in pairwise(starts):
        rest = text[start:end]
        if files and (header := _HUNK_HEADER.match(rest)):
            body, whole = _hunk_body(split_lines(rest))
            if body:
                signed = "".join(" " + row if row[0] in "\r\n" else row for row in body)
                files[-1][1].append(Hunk(int(header[1]), int(header[2]), signed, header[3]))
            if not whole:
                skipped.append(f"line {line}: a hunk of {files[-1][0].path} {_CUT_SHORT}")
            rest, line = rest[header.end() + sum(map(len, body)) :], line + 1 + len(body)
        position = 0
        while found := find_header(rest, position):
            note_junk(rest[position : found.start], line)
            files.append((found.change, []))
            if found.promises_hunks and (found.end < len(rest) or end == len(text)):
                at = line + rest.count("\n", position, found.start)
                skipped.append(f"line {at}: the diff of {found.change.path} {_CUT_SHORT}")
            line, position = line + rest.count("\n", position, found.end), found.end
        note_junk(rest[position:], line)
        line += rest.count("\n", position)
    changes = tuple(structs.replace(change, hunks=tuple(hunks)) for change, hunks in files)
    return ParsedPatch(changes, tuple(skipped))


def split_hunks(patch: str) -> tuple[str, tuple[Hunk, ...]]:
    """The header and the hunks of one file's patch, straight from git: nothing is checked."""
    head, *parts = _HUNK_HEADER.split(patch)
    places = range(0, len(parts), 4)
    return head, tuple(
        [Hunk(int(parts[at]), int(parts[at + 1]), parts[at + 3], parts[at + 2]) for at in places]
    )


def diff_texts(path: str, before: str | None, after: str | None) -> Change:
    """The change from one text to another.

    Args:
        path: The file's path from the root of the code, with forward slashes.
        before: Its earlier text, or None if the change adds it.
        after: Its later text, or None if the change deletes it.
    """
    kind: ChangeKind = "added" if before is None else "deleted" if after is None else "modified"
    if "\0" in (before or "") or "\0" in (after or ""):
        return Change(path, kind=kind, binary=True)
    old, new = split_lines(before or ""), split_lines(after or "")
    hunks = []
    for group in LineMatcher(old, new).get_grouped_opcodes():
        rows = []
        for tag, i, i_end, j, j_end in group:
            if tag == "equal":
                rows.append(_signed(" ", old[i:i_end]))
            else:
                rows += _signed("-", old[i:i_end]), _signed("+", new[j:j_end])
        i, j = group[0][1], group[0][3]
        above = filter(None, map(_SECTION.match, map(old.__getitem__, reversed(range(i)))))
        section = match[0].rstrip() if (match := next(above, None)) else ""
        hunks.append(Hunk(i + bool(old), j + bool(new), "".join(rows), section))
    return Change(path, tuple(hunks), kind, before=before, after=after)


def apply_hunks(before: str, hunks: Iterable[Hunk], *, fuzz: bool = False) -> str:
    """Apply one file's hunks, in order. As in `git apply`, they may have moved but must match.

    Args:
        before: The file's text.
        hunks: Its hunks, from the top of the file down.
        fuzz: As in `patch`, let a hunk that matches nowhere give up its outer context. Line
            endings need not match either, and new lines get the file's.

    Raises:
        ValueError: A hunk does not fit.
    """
    lines = split_lines(before)
    after: list[str] = []
    done = drift = 0
    for hunk in hunks:
        old, new = _sides(hunk)
        stated = hunk.old_start - bool(old)  # an empty side names the line before it
        places = _places(hunk, stated + drift, first=done, last=len(lines) - len(old))
        place = next((at for at in places if lines[at : at + len(old)] == old), None)
        if place is None and fuzz and (fit := _fuzzy_fit(hunk, lines, done)):
            place, old, new = fit
        if place is None:
            raise ValueError(f"the hunk at line {hunk.old_start} does not match")
        after += lines[done:place] + new
        done, drift = place + len(old), place - stated
    return "".join(after + lines[done:])


def format_patch(changes: Iterable[Change]) -> str:
    """A patch for `git apply`. A change holds no mode and no binary content, so neither does it."""
    parts = []
    for change in changes:
        if change.binary or (change.kind == "modified" and not change.hunks):
            continue
        parts.append(format_header(change))
        for hunk in change.hunks:
            old, new = map(len, _sides(hunk))
            header = f"@@ -{hunk.old_start},{old} +{hunk.new_start},{new} @@ {hunk.section}"
            parts += [header.rstrip(), "\n", hunk.text.removesuffix("\n"), "\n"]
    return "".join(parts)


def split_lines(text: str) -> list[str]:
    """The lines as a diff counts them, with their endings."""
    if len(lines := text.splitlines(keepends=True)) == text.count("\n") and text.endswith("\n"):
        return lines  # no other kind of line break, which is usual and far quicker
    *lines, last = text.split("\n")
    return [line + "\n" for line in lines] + ([last] if last else [])


def bare(line: str) -> str:
    """A line without its ending."""
    return line.removesuffix("\n").removesuffix("\r")


def newline_of(text: str) -> str:
    """The ending that most lines of a text have."""
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def _signed(sign: str, lines: list[str]) -> str:
    text = sign.join(["", *lines])
    return text if text.endswith("\n") or not lines else f"{text}\n{_NO_NEWLINE}"


def _as_written(text: str) -> str:
    """Undo what an editor did. Git ends its own header lines with a bare newline."""
    text = text.removeprefix("\ufeff")
    if "\n" not in text:
        text = text.replace("\r", "\n")
    elif (header := _FILE_HEADER.search(text)) and header[0].endswith("\r"):
        text = text.replace("\r\n", "\n")
    return text if text.endswith("\n") else text + "\n"


def _hunk_body(lines: list[str]) -> tuple[list[str], bool]:
    """The lines of the hunk whose header comes first, and whether they are all there."""
    old, new = (int(side.partition(",")[2] or 1) for side in lines[0].split()[1:3])
    body: list[str] = []
    for line in lines[1:]:
        sign = " " if line in ("\n", "\r\n") else line[0]  # editors strip a blank line's space
        if sign not in " +-\\" or (old == new == 0 and sign != "\\"):
            break
        body.append(line)
        old, new = old - (sign in " -"), new - (sign in " +")
    is_whole = old == new == 0
    if not is_whole and [line[:4] for line in body[-2:]] == ["--- ", "+++ "]:
        del body[-2:]  # the next file's header
    return body, is_whole


def _sides(hunk: Hunk) -> tuple[list[str], list[str]]:
    """The lines that a hunk expects and those it leaves, exactly."""
    old: list[str] = []
    new: list[str] = []
    for row, following in pairwise([*hunk.text.removesuffix("\n").split("\n"), ""]):
        line = row[1:] if following.startswith("\\") else row[1:] + "\n"
        if not row.startswith(("+", "\\")):
            old.append(line)
        if not row.startswith(("-", "\\")):
            new.append(line)
    return old, new


def _places(hunk: Hunk, expected: int, first: int, last: int) -> Iterator[int]:
    """Where a hunk may start, nearest first. Context that stops short marks an end of the file."""
    signs = [line.sign for line in hunk.lines()]
    if " " in signs:
        first = first if signs[-1] == " " else max(first, last)
        last = last if hunk.old_start > 1 else min(last, 0)
    expected = min(max(expected, first), last)
    for distance in range(last - first + 1):
        yield from (at for at in (expected + distance, expected - distance) if first <= at <= last)


def _fuzzy_fit(hunk: Hunk, lines: list[str], first: int) -> tuple[int, list[str], list[str]] | None:
    """Where a hunk fits with the most context, the lines that it takes and those it leaves."""
    texts = list(map(bare, lines))
    rows = [row._replace(text=row.text.removeprefix("\ufeff")) for row in hunk.lines()]
    is_whole = True
    while old := [row.text for row in rows if row.sign != "+"]:
        starts = [at for at in range(first, len(texts)) if texts[at : at + len(old)] == old]
        # With some context given up, only a single match is to be trusted.
        if len(starts) == 1 or (starts and is_whole):
            at = min(starts, key=lambda start: abs(start + 1 - hunk.old_start))
            taken = lines[at : at + len(old)]
            return at, taken, _with_endings(rows, taken, newline_of("".join(lines)))
        signs = "".join(row.sign for row in rows)
        above, below = len(signs) - len(signs.lstrip()), len(signs) - len(signs.rstrip())
        if starts or not (above or below):
            break
        rows, is_whole = rows[1:] if above > below else rows[:-1], False
    return None


def _with_endings(rows: list[DiffLine], taken: list[str], newline: str) -> list[str]:
    """The lines that replace `taken`. Context keeps its endings, and an unfinished file its."""
    olds = (line if line.endswith("\n") else line + newline for line in taken)
    lines = [(row.sign, row.text + newline if row.sign == "+" else next(olds)) for row in rows]
    new = [line for sign, line in lines if sign != "-"]
    return new if taken[-1].endswith("\n") else [*new[:-1], *map(bare, new[-1:])]
