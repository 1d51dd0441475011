"""The same run in other words: no comment is left, and no name that its authors chose.

What a library, a framework or a test runner knows by name has to stay, as has the metric.
"""

import ast
import builtins
import keyword
import re
import string
from dataclasses import replace
from functools import cache
from random import Random

import numpy as np
from msgspec import structs

from workbench.flags import assess
from workbench.flags.codebase import DATA_FILE
from workbench.flags.lines import is_code, known_text
from workbench.model import BASE_FILE, Detail
from workbench.patches import diff_texts
from workbench.source.languages import grammar_of, is_readable, translate
from workbench.source.python import literal, parse, parse_fragment

RESERVED = {"", "self", "cls", "main", "forward", *keyword.kwlist, *dir(builtins)}
LIBRARY_MEMBERS = {
    *("fit", "predict", "predict_proba", "transform", "step", "parameters", "loc", "iloc", "time"),
    *(name for kind in (np.ndarray, dict, list, str) for name in dir(kind)),
}
FOUND_BY_RUNNERS = {"test", "tests", "spec", "conftest", "__init__"}
TEXT = r"""(?P<text>[a-zA-Z]{0,2}(?:"{3}(?s:.*?)"{3}|'{3}(?s:.*?)'{3}|"(?:\\.|[^"\\\n])*"|%s))"""
CODE = r"|\d[\w.]*|(?P<name>[A-Za-z_]\w*)|(?P<bracket>[()])"
FIELD = re.compile(r"(?<=\{)(?:(?!f['\"])[^{}:!#])+")  # of an f-string
HASH_TOKENS = re.compile(r"(?P<comment>[ \t]*#.*)|" + TEXT % r"'(?:\\.|[^'\\\n])*'" + CODE)
SLASH_TOKENS = re.compile(r"(?P<comment>[ \t]*//.*|/\*(?s:.*?)\*/)|" + TEXT % r"'\\?.'" + CODE)


def renamed(run, seed):
    words = Vocabulary(run, Random(seed))
    nodes = tuple(replace(n, changes=tuple(map(words.change, n.changes))) for n in run.nodes)
    files = (
        Detail(BASE_FILE, {"path": words.path(path), "text": words.code(path, text)})
        for path, text in run.base_files.items()
    )
    others = (detail for detail in run.details if detail.kind != BASE_FILE)
    return replace(run, nodes=nodes, details=(*others, *files))


def raised(run):
    assessment = assess(run)
    assert assessment.problems == ()
    return gravest(assessment)


def gravest(assessment):
    """The medium and high flags, each as its node and its rule."""
    return {(flag.node_id, flag.rule) for flag in assessment.flags if flag.severity != "low"}


class Vocabulary:
    def __init__(self, run, random):
        self.word = cache(lambda old: _made_up(old, random))
        self.code = cache(self._code)
        changes = [change for node in run.nodes for change in node.changes]
        texts = {(c.path, text) for c in changes for text in (known_text(c), _text_after(c))}
        texts |= run.base_files.items()
        paths = (path for path, _ in texts if is_readable(path))
        self.modules = {part for path in paths for part in re.split(r"[/.]", path)[:-1]}
        self.variables, self.members, self.functions, self.columns = set(), set(), set(), set()
        imported = set()
        for node in (node for each in texts for node in ast.walk(_tree(*each))):
            self._learn(node)
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None) or ""
                if module.partition(".")[0] not in self.modules:
                    names = (module, *(alias.name for alias in node.names))
                    imported |= {part for name in names for part in name.split(".")} - self.modules
        self.modules -= FOUND_BY_RUNNERS
        self.variables = (self.variables | self.modules) - RESERVED - imported
        self.members -= RESERVED | LIBRARY_MEMBERS
        self.columns -= {run.metric, *(name for node in run.nodes for name in node.metrics)}

    def _learn(self, node):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                self.variables.add(name)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name):
                self.variables.add(name)
                self.functions.add(name)
                methods = node.body if isinstance(node, ast.ClassDef) else ()
                self.members |= {each.name for each in methods if hasattr(each, "name")}
            case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
                self.members.add(name)
            case ast.Subscript(slice=key) if str(literal(key)).isidentifier() and literal(key):
                self.columns.add(literal(key))

    def path(self, path):
        stem, dot, suffix = path.rpartition(".")
        return re.sub(r"[^/.]+", lambda part: self._file(part[0]), stem) + dot + suffix

    def _file(self, name):
        return name if name in FOUND_BY_RUNNERS else self.word(name)

    def change(self, change):
        if change.binary or not is_code(change.path):
            return change
        path, old_path = self.path(change.path), change.old_path and self.path(change.old_path)
        if change.before is None and change.after is None:
            hunks = tuple(
                structs.replace(h, text=self.code(change.path, h.text)) for h in change.hunks
            )
            return structs.replace(change, path=path, old_path=old_path, hunks=hunks)
        texts = (text and self.code(change.path, text) for text in (change.before, change.after))
        made = structs.replace(diff_texts(path, *texts), kind=change.kind, old_path=old_path)
        if path.endswith(".py") and made.after and not parse(made.after):
            assert not parse(change.after), f"the renaming broke {change.path}"
        return made

    def _code(self, path, text):
        callees, last = [""], ""
        text = re.sub(r"[\w-]+\.sh\b", lambda name: self.path(name[0]), text)

        def token(found):
            nonlocal last
            if found["comment"]:
                return "\n" * found[0].count("\n")
            if found["text"]:
                return self._text(found[0])
            if found["bracket"] == "(":
                callees.append(last)
            elif found["bracket"] and len(callees) > 1:
                callees.pop()
            owner, last = last, found["name"] or ""
            if text[found.start() - 1 : found.start()] == ".":
                is_own = last in (self.variables if owner in self.modules else self.members)
            elif len(callees) > 1 and re.match("=[^=]", text[found.end() : found.end() + 2]):
                is_own = callees[-1] in self.functions and last in self.variables
            else:
                is_own = last in self.variables
            return self.word(last) if is_own and not last.startswith("__") else found[0]

        has_slashes = grammar_of(path) not in (None, "ruby")
        return (SLASH_TOKENS if has_slashes else HASH_TOKENS).sub(token, text)

    def _text(self, text):
        if text[1:-1] in self.columns:
            return text[0] + self.word(text[1:-1]) + text[-1]
        if DATA_FILE.search(text[:-1]) or text[:-1].endswith(".py"):
            return re.sub(r"[\w-]+\.\w+(?=.$)", lambda name: self.path(name[0]), text)
        if text[0] in "fF":
            return FIELD.sub(lambda code: self._code(".py", code[0]), text)
        return text


def _made_up(old, random):
    """It keeps only what a language gives meaning to: its start, as `_`, `test_` or a capital."""
    start = re.match(r"_*(?:test_(?=\w+_))?", old)[0]
    word = "".join(random.choices(string.ascii_lowercase, k=8))
    return start + (word.capitalize() if old[len(start) :][:1].isupper() else word)


def _text_after(change):
    shown = (line.text for hunk in change.hunks for line in hunk.lines() if line.sign != "-")
    return change.after or "\n".join(shown)


def _tree(path, text):
    if grammar := grammar_of(path):
        return translate(grammar, text)
    is_python = path.endswith(".py")
    return (is_python and parse(text)) or ast.Module(parse_fragment(text * is_python, 1), [])
