"""Places where a hard threshold, and not the model, decides a program's output."""

import ast
from collections.abc import Iterator
from typing import Literal, NamedTuple

from workbench.flags import scoring
from workbench.flags.hints import listed
from workbench.flags.program import PredictionTaint, Program
from workbench.flags.roles import Roles
from workbench.source.flow import Flow, Number, Write
from workbench.source.languages import written
from workbench.source.python import arguments, called, is_metadata, literal, name_of, span, walk

_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_ORDERING_CALLS = listed("gt ge lt le between greater less")
_KEEPS_TRUTH = listed(
    "astype shift fillna to_numpy reindex float int bool copy array asarray logical_and logical_or"
    " logical_not"
)
_CHOOSERS = listed("where select mask masked_fill masked_fill_")
_NEUTRAL_WORDS = listed("none nan cash flat hold neutral abstain skip unknown no_trade")
_NEUTRAL_NUMBERS = (0.0, 0.5)
_EPSILON = 1e-5
_FURTHEST_FACTOR = 3  # names to follow, one through another


class Gate(NamedTuple):
    kind: Literal["override", "abstention"]
    condition: str  # the comparison, as written
    subject: str  # what is compared
    limit: float | None
    line: int  # of the comparison
    effect_line: int  # where the output is replaced
    limit_lines: frozenset[int]  # where its constants are written
    input_lines: frozenset[int]  # where what it compares is worked out

    @property
    def effect(self) -> str:
        return "overrides the model" if self.kind == "override" else "makes the model abstain"

    def story(self, path: str) -> str:
        return f"abstention in {path}" if self.kind == "abstention" else f"{self.subject} in {path}"


class _Site(NamedTuple):
    """A condition that picks among outcomes."""

    condition: ast.expr
    outcomes: list[ast.expr]
    line: int


class _Threshold(NamedTuple):
    comparison: ast.expr
    subject: ast.expr
    limit: Number | None  # None where two variables are compared


_MODEL_MARKS = (
    *("pred", "prob", "logit", "forecast", "decision_function", "model(", "polyval"),
    *("parameters(", "state_dict(", ".eval(", "lstsq"),
)


def may_predict(text: str, roles: Roles) -> bool:
    """A quick look at a file: one that fails it has no model, and is not worth a parse."""
    return any(map(text.__contains__, (*_MODEL_MARKS, *roles.predictors)))


def find_gates(program: Program) -> Iterator[Gate]:
    seen = set()
    for site in sorted(_sites(program.predictions), key=lambda site: site.line):
        if (gate := _gate(site, program.predictions)) and (gate.line, gate.condition) not in seen:
            seen.add((gate.line, gate.condition))
            yield gate


def find_scales(program: Program) -> Iterator[int]:
    """The lines of the constants that multiply predictions, and so move any later threshold."""
    flow, model = program.flow, program.predictions
    for node in flow.every(ast.BinOp) + flow.every(ast.AugAssign):
        total = flow.parent[node]
        for output, factor in _factors(node, (ast.Mult, ast.Div)):
            if (scale := flow.number(factor)) and model.carries(output):
                # The weight of one model among several is no scale.
                terms = (total.left, total.right) if type(total) is ast.BinOp else ()
                yield from () if terms and all(map(model.carries, terms)) else [scale.line]


def _sites(model: PredictionTaint) -> Iterator[_Site]:
    flow = model.flow
    for write in (write for writes in flow.writes.values() for write in writes):
        conditions = list(_conditions(write, flow))
        if conditions and _replaces_output(write, model):
            yield from (_Site(each, [write.value], write.at.lineno) for each in conditions)
    for node in (*flow.every(ast.IfExp), *flow.calls(_CHOOSERS)):
        if (site := _choice(node)) and any(map(model.carries, (site.condition, *site.outcomes))):
            yield site
    products = flow.every(ast.BinOp) + flow.every(ast.AugAssign)
    for product in products + flow.calls(("multiply", "mul", "mul_")):
        for output, factor in _factors(product):
            if type(factor) is not ast.Constant and model.carries(output):
                yield _Site(factor, [ast.Constant(0)], factor.lineno)
                if not model.carries(factor):
                    yield from _switches(factor, flow, _FURTHEST_FACTOR)


def _factors(
    node: ast.BinOp | ast.AugAssign | ast.Call, operators: tuple[type, ...] = (ast.Mult,)
) -> list[tuple[ast.expr, ast.expr]]:
    """The two sides of a product, in both orders."""
    if isinstance(node, ast.Call):
        sides = [getattr(node.func, "value", node.func), *node.args][-2:]
    elif type(node.op) in operators:
        sides = (
            [node.left, node.right] if isinstance(node, ast.BinOp) else [node.target, node.value]
        )
    else:
        return []
    return [(sides[0], sides[-1]), (sides[-1], sides[0])]


def _switches(factor: ast.expr, flow: Flow, reach: int) -> Iterator[_Site]:
    """Where a comparison picks the value of a multiplier, here or in a variable or helper."""
    if site := _choice(factor):
        # From afar, only fixed values make a switch: `where(vol > 0, 1 / vol, 1)` is sizing.
        if reach == _FURTHEST_FACTOR or all(map(flow.is_fixed, site.outcomes)):
            yield site
    elif isinstance(factor, ast.BinOp):  # `1 - 0.7 * (level > 14)`
        for part in (factor.left, factor.right):
            yield _Site(part, [ast.Constant(0)], part.lineno)
            yield from _switches(part, flow, reach)
    else:
        for write in flow.writes_to(factor) if reach else ():
            if flow.is_fixed(write.value):
                yield from (
                    _Site(c, [write.value], write.at.lineno) for c in _conditions(write, flow)
                )
            else:
                yield from _switches(write.value, flow, reach - 1)


def _replaces_output(write: Write, model: PredictionTaint) -> bool:
    """Whether it overwrites what the model would otherwise have given."""
    flow = model.flow
    if write.is_argument or not model.holds(write.variable):
        return False
    if any(called(part) and model.is_source(part) for part in flow.parts(write.value)):
        return False
    if isinstance(write.at, ast.AugAssign) or flow.is_fixed(write.value):
        return True
    # Not `best = predictions` alone under an `if`, which keeps them and replaces nothing.
    others = (each.value for each in flow.writes[write.variable] if each is not write)
    reads_itself = write.variable in map(flow.variable, walk(write.value))
    return not model.carries(write.value) or reads_itself or any(map(model.carries, others))


def _conditions(write: Write, flow: Flow) -> Iterator[ast.expr]:
    """What decides whether, or where, a write takes effect."""
    yield from (guard.test for guard in flow.guards(write.at))
    match write.at:
        case ast.AugAssign(target=ast.Name(), op=ast.Mult(), value=mask):
            yield factor.condition if (factor := _choice(mask)) else mask
        case ast.Assign(targets=[target]) | ast.AugAssign(target=target):
            while isinstance(target, ast.Subscript):
                yield target.slice
                target = target.value


def _choice(node: ast.AST) -> _Site | None:
    """A conditional expression, or the same through NumPy, pandas or PyTorch."""
    match node:
        case ast.IfExp():
            return _Site(node.test, [node.body, node.orelse], node.lineno)
        case ast.Call(args=[condition, chosen, other]) if called(node) == "where":
            return _Site(condition, [chosen, other], node.lineno)
        case ast.Call(args=[condition, ast.List(elts=items), *_]) if called(node) == "select":
            default = arguments(node)[2:] or [ast.Constant(0)]
            return _Site(condition, [*items, *default], node.lineno)
        case ast.Call(func=ast.Attribute(value=kept), args=[condition, *_]) if (
            called(node) in _CHOOSERS
        ):
            other = [*arguments(node), ast.Constant(None)][1]
            return _Site(condition, [kept, other], node.lineno)
    return None


def _gate(site: _Site, model: PredictionTaint) -> Gate | None:
    found = list(_thresholds(site.condition, model.flow))
    if outside := [each for each in found if not model.carries(each.subject)]:
        return _described("override", outside, site, model)
    demanding = [each for each in found if _demands_confidence(each)]
    if demanding and any(_is_neutral(outcome, model.flow) for outcome in site.outcomes):
        return _described("abstention", demanding, site, model)
    return None


def _demands_confidence(threshold: _Threshold) -> bool:
    """At zero or one half, a threshold merely reads off which way the model leans."""
    is_distance = any(called(part) == "abs" for part in walk(threshold.comparison))
    if threshold.limit is None:
        return is_distance
    return threshold.limit.value not in ((0.0,) if is_distance else _NEUTRAL_NUMBERS)


def _is_neutral(expr: ast.expr, flow: Flow) -> bool:
    match expr:
        case ast.Tuple(elts=[first, *_]) | ast.Dict(values=[first, *_]):
            return _is_neutral(first, flow)
        case ast.Constant(value=bool()):
            return False
    said = (
        str(e.value) if type(e) is ast.Constant else name_of(e)
        for e in (expr, *flow.values(expr)[:1])
    )
    number = flow.number(expr)
    return any(word.lower() in _NEUTRAL_WORDS for word in said) or (
        number is not None and number.value in _NEUTRAL_NUMBERS
    )


def _described(
    kind: Literal["override", "abstention"],
    found: list[_Threshold],
    site: _Site,
    model: PredictionTaint,
) -> Gate:
    # `level > 14` says more than `close < average`, and either says more than `change < 0`.
    chief = max(found, key=lambda each: (bool(each.limit and each.limit.value), bool(each.limit)))
    return Gate(
        kind=kind,
        condition=written(chief.comparison),
        subject=written(chief.subject),
        limit=chief.limit.value if chief.limit else None,
        line=chief.comparison.lineno,
        effect_line=site.line,
        limit_lines=frozenset(each.limit.line for each in found if each.limit),
        input_lines=frozenset(_input_lines(site.condition, model)),
    )


def _input_lines(condition: ast.expr, model: PredictionTaint) -> Iterator[int]:
    layer = [condition]
    for _ in range(3):
        yield from (line for expr in layer for line in span(expr))
        parts = (part for expr in layer for part in walk(expr))
        values = dict.fromkeys(value for part in parts for value in model.flow.values(part))
        layer = [value for value in values if not model.carries(value)]


def _thresholds(condition: ast.expr, flow: Flow) -> Iterator[_Threshold]:
    """Leaves out housekeeping: counters, sizes, clocks and guards against dividing by zero."""
    for comparison, sides in _comparisons(condition, flow):
        limits = [flow.number(side) for side in sides]
        subjects = [side for side, limit in zip(sides, limits, strict=True) if limit is None]
        limit = next(filter(None, limits), None)
        if subjects and not any(_is_housekeeping(side, limit, flow) for side in subjects):
            yield _Threshold(comparison, subjects[0] if len(subjects) == 1 else comparison, limit)


def _comparisons(condition: ast.expr, flow: Flow) -> Iterator[tuple[ast.expr, list[ast.expr]]]:
    pending, seen = [condition], set()
    for expr in pending:
        if expr in seen:
            continue
        seen.add(expr)
        match expr:
            case ast.Compare(ops=[op, *_]) if isinstance(op, _ORDERINGS):
                yield expr, [expr.left, *expr.comparators]
            case ast.Call() if called(expr) in _ORDERING_CALLS:
                yield expr, _operands(expr, flow)
            case ast.Call() if called(expr) in _KEEPS_TRUTH:
                pending += _operands(expr, flow)
            case ast.BoolOp(values=parts) | ast.Tuple(elts=parts) | ast.List(elts=parts):
                pending += parts
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr() | ast.Sub()):
                pending += (expr.left, expr.right)
            case ast.UnaryOp(operand=inner) | ast.Attribute(value=inner, attr="values"):
                pending.append(inner)
            case _:
                pending += flow.values(expr)


def _operands(call: ast.Call, flow: Flow) -> list[ast.expr]:
    receiver = getattr(call.func, "value", None)
    is_function = not receiver or flow.qualified(receiver) or name_of(receiver) in ("np", "torch")
    return call.args if is_function or not receiver else [receiver, *call.args]


def _is_housekeeping(subject: ast.expr, limit: Number | None, flow: Flow) -> bool:
    if _counts(subject, flow) or (limit and _is_index(subject, flow)):
        return True
    if limit is None or abs(limit.value) > _EPSILON:
        return False
    divisors = (node.right for node in flow.every(ast.BinOp) if isinstance(node.op, ast.Div))
    is_divisor = flow.variable(subject) in set(map(flow.variable, divisors)) - {None}
    return limit.value != 0 or is_divisor


def _counts(expr: ast.expr, flow: Flow, reach: int = 2) -> bool:
    if isinstance(expr, ast.BinOp):
        return _counts(expr.left, flow, reach) or _counts(expr.right, flow, reach)
    inner = expr.value if isinstance(expr, ast.Subscript) else expr
    if is_metadata(inner) or called(expr) in {"enumerate", "count_nonzero", *scoring.CLOCKS}:
        return True
    if isinstance(expr, ast.Call) and called(expr) == "sum":  # of a mask
        return any(any(_comparisons(each, flow)) for each in _operands(expr, flow)[:1])
    writes = flow.writes_to(expr) if reach and type(expr) is ast.Name else []
    return any(
        (type(w.at) is ast.AugAssign and literal(w.value) == 1) or _counts(w.value, flow, reach - 1)
        for w in writes
    )


def _is_index(subject: ast.expr, flow: Flow) -> bool:
    """`if at >= 20: rows[at - 20]` asks whether there is such a row."""
    if not isinstance(subject, ast.Name):
        return False
    for use in (name for name in flow.every(ast.Name) if name.id == subject.id):
        part: ast.AST = use
        while isinstance(outer := flow.parent[part], ast.BinOp | ast.Slice | ast.Tuple):
            part = outer
        if getattr(outer, "slice", None) is part and flow.variable(use) == flow.variable(subject):
            return True
    return False
