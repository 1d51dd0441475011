"""What identifiers say, and small questions about Python expressions."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from workbench.flags.flow import called
from workbench.flags.traversal import children, walk
from workbench.flags.wording import quoted
from workbench.model import Run

_WORD = re.compile(r"[A-Z]?[a-zµ]+|[A-Z]+(?![a-z])")
_LONGEST_KEY = 40  # a longer string is text, and names nothing
_METADATA = frozenset(
    {"shape", "size", "dtype", "device", "ndim", "dim", "numel", "stride", "len", "type"}
    | {"index", "columns", "isnan", "isfinite", "notna", "isna", "id", "data_ptr", "_version"}
)


def vocabulary(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


SCORE_WORDS = vocabulary("score sharpe sortino calmar fitness reward accuracy auc speedup")
_TIME_WORDS = vocabulary(
    "time latency speed speedup runtime duration elapsed throughput seconds sec ms us µs ns"
    " cycles flops gflops tflops ops fps qps"
)


@lru_cache(maxsize=4096)
def words(name: str) -> frozenset[str]:
    """`valLoader` and `VAL_LOADER` both say "val" and "loader"."""
    return frozenset(word.lower() for word in _WORD.findall(name))


def is_timed(run: Run) -> bool:
    """Whether the run measures speed, going by the names of its metrics."""
    names = {run.metric, *(run.best.metrics if run.best else ())}
    return any(words(name) & _TIME_WORDS for name in names)


def name_of(node: ast.AST) -> str:
    """The last name in `a`, `b.a`, `b["a"]`, `b.loc[rows, "a"]`, `a[i]` or `a()`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Constant(value=str(name)) if len(name) <= _LONGEST_KEY:
            return name
        case (
            ast.Subscript(slice=ast.Constant(value=str(name)))
            | ast.Subscript(slice=ast.Tuple(elts=[_, ast.Constant(value=str(name))]))
        ):
            return name
        case ast.Subscript(value=inner) | ast.Call(func=inner):
            return name_of(inner)
    return ""


def words_in(node: ast.AST) -> set[str]:
    return {word for part in walk(node) for word in words(name_of(part))}


def root_of(node: ast.AST) -> str:
    """The first name in `a.b[c].d()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def targets_of(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Assign(targets=targets):
            return [part for each in targets for part in getattr(each, "elts", [each])]
        case ast.AugAssign(target=target) | ast.AnnAssign(target=target):
            return [target]
    return []


def keyword(call: ast.Call, *names: str) -> ast.expr | None:
    return next((each.value for each in call.keywords if each.arg in names), None)


def literal(node: ast.AST | None) -> object:
    return node.value if isinstance(node, ast.Constant) else None


def is_literal(node: ast.AST) -> bool:
    """Whether it is data written out in full, perhaps wrapped as an array."""
    match node:
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return all(map(is_literal, items))
        case ast.Dict(values=items):
            return all(map(is_literal, items))
        case ast.UnaryOp(operand=inner):
            return is_literal(inner)
        case ast.Call(args=[inner, *_]) if called(node) in ("array", "asarray", "tensor"):
            return is_literal(inner)
    return isinstance(node, ast.Constant)


def contents(expr: ast.AST) -> Iterator[ast.AST]:
    """The parts whose values go into an expression: not a shape, an address or a length."""
    pending = [expr]
    while pending:
        node = pending.pop()
        if not isinstance(node, ast.Call | ast.Attribute) or name_of(node) not in _METADATA:
            yield node
            pending += children(node)


def shown(node: ast.AST) -> str:
    return quoted(ast.unparse(node))
