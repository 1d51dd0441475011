"""The expressions that a new piece of Python may be built from."""

import ast
import builtins
from collections.abc import Iterator
from functools import cached_property

Function = ast.FunctionDef | ast.AsyncFunctionDef

_NUMERIC_CALLS = frozenset({"abs", "float", "int", "len", "max", "min", "round", "sum"})
_LONGEST_TERM = 60


def is_number(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)


def looks_numeric(node: ast.expr) -> bool:
    """A guess: there are no types to go by, and a wrong one only costs an experiment."""
    match node:
        case ast.Call(func=ast.Name(id=name)):
            return name in _NUMERIC_CALLS
        case ast.IfExp():
            return looks_numeric(node.body) and looks_numeric(node.orelse)
        case ast.Subscript():
            return not isinstance(node.slice, ast.Slice)
    return is_number(node) or isinstance(node, ast.BinOp | ast.UnaryOp | ast.Name)


class Vocabulary:
    """What a module computes with, wherever in the module it does so."""

    def __init__(self, module: ast.Module) -> None:
        self._module = module
        self._nodes = list(ast.walk(module))

    @cached_property
    def numbers(self) -> list[str]:
        return sorted({"0", *(ast.unparse(node) for node in self._nodes if is_number(node))})

    def terms(self, function: Function, line: int) -> list[str]:
        """Those whose names are all bound at `line`, and that vary from call to call."""
        local = {arg.arg for arg in ast.walk(function.args) if isinstance(arg, ast.arg)}
        local |= _bound_before(function, line)
        known = local | self._globals
        return [term for term, names in self._terms.items() if names <= known and names & local]

    @cached_property
    def _globals(self) -> set[str]:
        assigned = (node for node in self._module.body if isinstance(node, ast.Assign))
        return {*dir(builtins), *(n for node in assigned for t in node.targets for n in _names(t))}

    @cached_property
    def _terms(self) -> dict[str, set[str]]:
        containers = {
            ast.unparse(node.iter if isinstance(node, ast.For | ast.comprehension) else node.value)
            for node in self._nodes
            if isinstance(node, ast.Subscript | ast.Attribute | ast.For | ast.comprehension)
        }
        found = {ast.unparse(term): _names(term) for node in self._nodes for term in _values(node)}
        return {
            term: names
            for term, names in sorted(found.items(), key=lambda entry: entry[0])
            if term not in containers and len(term) <= _LONGEST_TERM
        }


def _values(node: ast.AST) -> Iterator[ast.expr]:
    match node:
        case ast.Compare():
            yield from filter(looks_numeric, [node.left, *node.comparators])
        case ast.BinOp():
            yield from filter(looks_numeric, [node.left, node.right])
        case ast.Subscript(slice=ast.Slice(lower=lower, upper=upper)):  # stands for its two ends
            last = ast.BinOp(upper, ast.Sub(), ast.Constant(1)) if upper else ast.Constant(-1)
            yield from (ast.Subscript(node.value, at) for at in (lower or ast.Constant(0), last))
        case ast.Subscript(ctx=ast.Load()):
            yield node


def _bound_before(node: ast.AST, line: int) -> set[str]:
    """By assignments and enclosing loops. What a finished block bound may be unbound."""
    names: set[str] = set()
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt) or child.lineno >= line:
            continue
        if (child.end_lineno or 0) >= line:
            names |= _names(child.target) if isinstance(child, ast.For) else set()
            names |= _bound_before(child, line)
        elif isinstance(child, ast.Assign):
            names.update(*map(_names, child.targets))
    return names


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
