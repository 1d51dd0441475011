"""`ast.walk` and `ast.iter_child_nodes` at twice the speed, less the operators and contexts."""

import ast
from functools import cache

_LEAVES = ("ctx", "op", "ops", "id", "attr", "arg", "type_comment", "kwd_attrs")
_BARE = frozenset({ast.Name, ast.Constant, ast.Global, ast.Nonlocal})
_WITH_GAPS = ("keys", "kw_defaults")  # the lists that may hold None


def children(node: ast.AST) -> list[ast.AST]:
    found: list[ast.AST] = []
    for field in _branches(type(node)):  # type: ignore[arg-type]  # a class is hashable
        value = getattr(node, field, None)
        if type(value) is list:
            found += filter(None, value) if field in _WITH_GAPS else value
        elif isinstance(value, ast.AST):
            found.append(value)
    return found


def walk(node: ast.AST) -> list[ast.AST]:
    """The node and all that is in it, breadth first."""
    nodes = [node]
    for each in nodes:
        if type(each) not in _BARE:
            nodes += children(each)
    return nodes


@cache
def _branches(kind: type[ast.AST]) -> tuple[str, ...]:
    return () if kind in _BARE else tuple(field for field in kind._fields if field not in _LEAVES)
