"""`ast.walk` and `ast.iter_child_nodes` at twice the speed, less the operators and contexts."""

import ast
from functools import cache

_LEAVES = ("ctx", "op", "ops", "id", "attr", "arg", "type_comment")


def children(node: ast.AST) -> list[ast.AST]:
    found: list[ast.AST] = []
    for field in _branches(type(node)):
        value = getattr(node, field, None)
        if type(value) is list:
            found += [item for item in value if isinstance(item, ast.AST)]
        elif isinstance(value, ast.AST):
            found.append(value)
    return found


def walk(node: ast.AST) -> list[ast.AST]:
    """The node and all that is in it, breadth first."""
    nodes = [node]
    for each in nodes:
        if type(each) is not ast.Name:
            nodes += children(each)
    return nodes


@cache
def _branches(kind: type[ast.AST]) -> tuple[str, ...]:
    return () if kind is ast.Constant else tuple(f for f in kind._fields if f not in _LEAVES)
