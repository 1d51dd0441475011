"""What a tool call did to files, as diffs: by an editor, or by `apply_patch` in a shell.

Codex wraps commands and patches in JavaScript, for a tool called `exec`. That script is searched,
never run.
"""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import NamedTuple

from msgspec import structs

from workbench.model import Change, Hunk
from workbench.patches import apply_hunks, diff_texts
from workbench.readers.values import Json, as_objects, as_string, to_text

SCRIPT = "exec"
SHELLS = (
    "shell",
    "bash",
    "terminal",
    "execute_bash",
    "exec_command",
    "shell_command",
    "container.exec",
    SCRIPT,
)
UNPLACED = "(position in the file not logged)"

_INTERPRETERS = ("bash", "sh", "zsh", "pwsh", "powershell")
_LITERAL = r"""(["'`])((?:(?!\1)[^\\]|\\.)*+)\1"""
_COMMAND_LITERAL = re.compile(rf"""\b(?:cmd|command)["']?\s*[:=]\s*{_LITERAL}""", re.S)
_PATCH_LITERAL = re.compile(rf"(?=.\s?\*\*\* Begin Patch){_LITERAL}", re.S)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.S)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n(?:\*\*\* Move to: (.+)\n)?", re.M)
_HUNK = re.compile(r"^@@.*\n", re.M)

_EDITORS = (
    *("str_replace_editor", "str_replace_based_edit_tool", "text_editor"),
    *("file_editor", "planning_file_editor"),
)
_WRITERS = ("write", "write_file")
_REPLACERS = ("edit", "multiedit", "edit_file", "notebookedit")
# For logs that do not mark a failure as such.
_REFUSAL = re.compile(
    r"\s*(<tool_use_error>|\[?error\b|failed\b|invalid\b|no replacement|patch rejected"
    r"|(apply_patch.{0,20}|script) failed|exit code: [1-9])",
    re.I,
)
_CREATED = re.compile(r"\s*(file |successfully )?created\b", re.I)
_NUMBERED = re.compile(r"^ *(\d{1,9})[\t→](.*)$", re.M)


def with_plain_command(tool: str, given: Json) -> Json:
    """A call's arguments, with the command as a person would type it."""
    if tool == SCRIPT and "input" in given:
        commands = script_commands(as_string(given["input"]))
        return {"command": "\n".join(commands) or None, **given}
    if tool in SHELLS and isinstance(given.get("command"), list):
        return given | {"command": command_line(given["command"])}
    return given


def command_line(command: object) -> str:
    """A command, given as words or as one string, without the `bash -lc` around it."""
    words = [to_text(word) for word in command] if isinstance(command, list) else []
    with suppress(ValueError):
        words = words or shlex.split(as_string(command))
    match words:
        case [shell, *_, "-c" | "-lc" | "-Command", line] if (
            PureWindowsPath(shell).stem in _INTERPRETERS  # which takes either kind of slash
        ):
            return line
        case ["apply_patch", patch]:
            return f"apply_patch <<'EOF'\n{patch.strip()}\nEOF"
    return as_string(command) or shlex.join(words)


def script_commands(script: str) -> list[str]:
    """The commands that a script spells out. One that it builds as it runs is not found."""
    return [_unescaped(text) for _, text in _COMMAND_LITERAL.findall(script)]


def patches_in(tool: str, given: Json) -> Iterator[Change]:
    """The edits of a call's patches. These name files, but give no line numbers."""
    if tool == SCRIPT and "input" in given:
        texts = [_unescaped(text) for _, text in _PATCH_LITERAL.findall(as_string(given["input"]))]
        texts.append(as_string(given.get("command")))
    else:
        texts = [as_string(value) for value in given.values()]
    folder = as_string(given.get("workdir"))
    for text in texts:
        if tool in ("apply_patch", SCRIPT) or "apply_patch" in text:
            for patch in text.replace("\r\n", "\n").split("*** Begin Patch")[1:]:
                yield from (_under(folder, change) for change in _read_patch(patch))


def _read_patch(patch: str) -> Iterator[Change]:
    parts = _FILE.split(patch.partition("\n*** End Patch")[0] + "\n")
    for action, path, moved, body in zip(*(parts[n::4] for n in range(1, 5)), strict=True):
        if action == "Add":
            yield diff_texts(path, None, "".join(row[1:] for row in _rows(body)))
        elif action == "Delete":
            yield Change(path, kind="deleted")
        else:
            pieces = ("".join(_rows(piece)) for piece in _HUNK.split(body))
            hunks = tuple(Hunk(1, 1, piece, UNPLACED) for piece in pieces if piece)
            yield Change(moved, hunks, "renamed", path) if moved else Change(path, hunks)


def _rows(body: str) -> Iterator[str]:
    for row in body.split("\n")[:-1]:
        if row[:1] in ("", " ", "+", "-"):
            yield f"{row or ' '}\n"


def _under(folder: str, change: Change) -> Change:
    def placed(path: str) -> str:
        return posixpath.normpath(posixpath.join(folder, path).replace("\\", "/"))

    old_path = change.old_path and placed(change.old_path)
    return structs.replace(change, path=placed(change.path), old_path=old_path)


def _unescaped(literal: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)

    return _ESCAPE.sub(character, literal)


class EditRecord(NamedTuple):
    """What a result tells of the edited file, beyond the words that the model saw."""

    before: str | None = None
    after: str | None = None
    created: bool = False
    hunks: tuple[Hunk, ...] = ()
    unwritten: bool = False  # the edit waits for a person's review


def edits_of(tool: str, given: Json, result: str, evidence: EditRecord) -> tuple[Change, ...]:
    tool = tool.lower()
    if evidence.unwritten or _REFUSAL.match(result):
        return ()
    if tool == "apply_patch" or tool in SHELLS:
        return tuple(patches_in(tool, given))
    named = given.get("file_path") or given.get("path") or given.get("notebook_path")
    path = as_string(named).replace("\\", "/").removeprefix("./")
    if not path or tool not in _EDITORS + _WRITERS + _REPLACERS or given.get("command") == "view":
        return ()
    change = _edit(path, tool, given, result, evidence)
    return (change,) if change.hunks or change.binary or change.kind == "added" else ()


def net_changes(edits: Iterable[Change]) -> tuple[Change, ...]:
    """One change for each series of edits to a file in which each starts where the last ended."""
    series: list[list[Change]] = []
    latest: dict[str, list[Change]] = {}
    for edit in edits:
        earlier = latest.get(edit.path)
        if (
            earlier
            and _is_whole(earlier[-1])
            and _is_whole(edit)
            and edit.before == earlier[-1].after
        ):
            earlier.append(edit)
        else:
            latest[edit.path] = [edit]
            series.append(latest[edit.path])
    return tuple(
        diff_texts(first.path, first.before, rest[-1].after) if rest else first
        for first, *rest in series
        if not rest or first.before != rest[-1].after
    )


def replayed(before: str, edits: list[Change]) -> list[Change]:
    """One file's edits as one diff from the text `before`; as they are, if they do not fit it."""
    text = before
    for edit in edits:
        is_placed = edit.hunks and all(hunk.section != UNPLACED for hunk in edit.hunks)
        if edit.kind != "modified" or not is_placed:
            return edits
        try:
            text = apply_hunks(text, edit.hunks) if edit.after is None else edit.after
        except ValueError:
            return edits
    return [diff_texts(edits[0].path, before, text)] if text != before else []


def _is_whole(change: Change) -> bool:
    return change.after is not None and (change.before is not None or change.kind == "added")


def _edit(path: str, tool: str, given: Json, result: str, evidence: EditRecord) -> Change:
    before, after = evidence.before, evidence.after
    if after is None and (tool in _WRITERS or given.get("command") == "create"):
        after = as_string(given.get("file_text") or given.get("content"))
    if after is None and before is not None:
        after = _replaced(before, given)
    created = evidence.created or _CREATED.match(result)
    if after is not None and (before is not None or created):
        return diff_texts(path, None if created else before, after)
    if evidence.hunks:
        return Change(path, evidence.hunks, after=after)
    if after is not None:  # what it overwrote is not in the log
        return structs.replace(diff_texts(path, "", after), before=None)
    return Change(path, tuple(fragments(given, result)))


def _replacements(given: Json) -> Iterator[tuple[str, str, bool]]:
    for edit in as_objects(given.get("edits")) or [given]:
        old = edit.get("old_string") or edit.get("old_str") or edit.get("oldText")
        new = edit.get("new_string") or edit.get("new_str") or edit.get("newText")
        new = new or edit.get("insert_text")
        yield as_string(old), as_string(new), edit.get("replace_all") is True


def _replaced(text: str, given: Json) -> str | None:
    for old, new, everywhere in _replacements(given):
        if old not in text or (text and not old):
            return None
        if not new and not old.endswith("\n") and f"{old}\n" in text:
            return None  # some editors take the newline too, and some leave it
        if everywhere and text.count(old) * len(new) > 2**26:
            return None
        text = text.replace(old, new, -1 if everywhere else 1)
    return text


def fragments(given: Json, result: str) -> Iterator[Hunk]:
    """The replaced pieces alone, placed by the numbered excerpt that editors print."""
    for old, new, _ in _replacements(given):
        line, left, right = _place(new, result)
        if isinstance(above := given.get("insert_line"), int) and 0 <= above < 10**9:
            line, left, right = above + 1, "", ""
        sides = (
            f"{left}{side}{right}".removesuffix("\n") + "\n" if side else "" for side in (old, new)
        )
        shift = (line or 1) - 1
        for hunk in diff_texts("", *sides).hunks:
            section = "" if line else UNPLACED
            yield Hunk(hunk.old_start + shift, hunk.new_start + shift, hunk.text, section)


def _place(new: str, result: str) -> tuple[int | None, str, str]:
    """The line on which `new` starts, and what stands left and right of it."""
    rows = _NUMBERED.findall(result)
    excerpt = "".join(f"{text}\n" for _, text in rows)
    if not new or excerpt.count(new) != 1:
        return None, "", ""
    above, _, below = excerpt.partition(new)
    right = "" if new.endswith("\n") else below.partition("\n")[0]
    return int(rows[above.count("\n")][0]), above.rpartition("\n")[2], right
