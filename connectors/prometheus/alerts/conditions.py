"""Extracts from an alert rule the quantities that it watches, each without its threshold."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import promql_parser as ast

from connectors.context import Harmful
from connectors.prometheus import promql
from connectors.prometheus.promql import bare

_MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">=", "==": "==", "!=": "!="}
_OPPOSITE: dict[Harmful | None, Harmful] = {"up": "down", "down": "up"}
_FORECASTS = ("predict_linear", "holt_winters", "double_exponential_smoothing")
_DURATION = re.compile(r"(\d+)([smhdw])(?![a-z])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_LAST_THRESHOLD = re.compile(r"(.*[^\s<>=!])\s*([<>]=?|[=!]=)\s*([-+]?\d[\d.e]*)\s*", re.DOTALL)
_SPARSE_SECONDS = 900  # a rule that waits longer for a sample expects few of them


@dataclass(frozen=True)
class WatchedQuery:
    query: str
    harmful: Harmful | None = None  # the way that it moves when the rule fires
    presence: bool = False  # the rule tests whether it has samples
    flag: bool = False  # any value above zero fires, so a missing sample counts as zero


@dataclass(frozen=True)
class Condition:
    """One of the tests that a rule joins with `and`, `or` and `unless`."""

    query: str  # has samples while it holds
    sides: tuple[WatchedQuery, ...]  # two where it compares series


def conditions_of(rule: str) -> list[Condition]:
    """Return a rule's conditions in order, but the shortest window first where only the windows differ.

    The list is empty if the rule reads no metric.
    """
    if not promql.is_within_limits(rule):
        return []
    if (parsed := promql.parse(rule)) is None:
        return _in_another_dialect(rule)
    found = [condition for condition in _conditions(parsed) if condition.sides]
    shapes = [_DURATION.sub("", condition.sides[0].query) for condition in found]
    order = sorted(range(len(found)), key=lambda at: (shapes.index(shapes[at]), _window(found[at])))
    return [found[at] for at in order]


def _window(condition: Condition) -> int:
    """Return the seconds of the ranges in a condition, including those in the names of recording rules."""
    return sum(int(size) * _SECONDS[unit] for size, unit in _DURATION.findall(condition.sides[0].query))


def _in_another_dialect(rule: str) -> list[Condition]:
    """Read a rule that is not PromQL.

    Grafana lists a rule's queries with bars between them, and a MetricsQL rule mostly ends in its threshold.
    """
    queries = rule.split(" | ")
    if len(queries) > 1 and all(map(promql.parse, queries)):
        sides = [side for query in queries for each in conditions_of(query)[:1] for side in each.sides]
        return [Condition(queries[0], tuple(sides))] if sides else []
    threshold = _LAST_THRESHOLD.fullmatch(rule)
    if threshold is None or re.search(r"(?i)[<>]|==|\b(and|unless|if|ifnot)\b", threshold[1]):
        return []
    return [Condition(rule, (WatchedQuery(threshold[1], _direction(threshold[2], threshold[3])),))]


def _conditions(node: ast.Expr) -> Iterator[Condition]:
    node, text = bare(node), promql.to_text(node)
    operator = str(node.op) if isinstance(node, ast.BinaryExpr) else ""
    if isinstance(node, ast.BinaryExpr) and operator in ("and", "or", "unless") and not _is_default(node):
        if operator == "unless" and not _is_test(node.lhs):  # it fires when the right side goes missing
            yield Condition(text, tuple(_negated(side, _is_test(node.rhs)) for side in _sides(node.rhs)))
        yield from _conditions(node.lhs)
        if operator != "unless":
            yield from _conditions(node.rhs)
    elif isinstance(node, ast.BinaryExpr) and _adds_labels(node) and _is_test(node.lhs):
        yield from _conditions(node.lhs)
    else:
        yield Condition(text, tuple(_sides(node)))


def _negated(side: WatchedQuery, tested: bool) -> WatchedQuery:
    if tested:
        return WatchedQuery(side.query, _OPPOSITE.get(side.harmful))
    return WatchedQuery(side.query, "down", presence=True)


def _sides(node: ast.Expr) -> list[WatchedQuery]:
    node = bare(node)
    if not promql.selectors(node):
        return []
    if isinstance(node, ast.Call) and node.func.name in ("absent", "absent_over_time"):
        return [WatchedQuery(f"count({_expected_series(node.args[0])})", "down", presence=True)]
    if not (isinstance(node, ast.BinaryExpr) and str(node.op) in _MIRRORED):
        measured = _measured(node)
        return [measured] if "{" in measured.query else []  # every selector is printed with braces
    sides = []
    for own, operator, other in (
        (node.lhs, str(node.op), node.rhs),
        (node.rhs, _MIRRORED[str(node.op)], node.lhs),
    ):
        limit = promql.to_text(bare(other))
        for side in _sides(own):
            # In `absent(x) == 1` and `x > 1 < 5`, the inner test decides the direction.
            settled = side.presence or _is_comparison(own)
            harmful, flag = _direction(operator, limit), limit == "0" or (limit == "1" and "=" in operator)
            sides.append(side if settled else replace(side, harmful=harmful, flag=flag and harmful == "up"))
    return sides


def _direction(operator: str, limit: str) -> Harmful | None:
    if operator in ("==", "!="):  # the direction is known only for a value that is 0 or 1
        return None if limit not in ("0", "1") else "up" if (operator == "==") == (limit == "1") else "down"
    return "up" if operator.startswith(">") else "down"


def _expected_series(node: ast.Expr) -> str:
    node = bare(node)
    if not isinstance(node, ast.MatrixSelector | ast.SubqueryExpr):
        return promql.to_text(node)
    if node.range and node.range.total_seconds() > _SPARSE_SECONDS:
        return f"count_over_time({promql.to_text(node)})"
    return promql.to_text(_unranged(node))


def _measured(node: ast.Expr) -> WatchedQuery:
    """Return a query without its forecasts, and without the filters that would hide its healthy past.

    A filter on a divisor stays, since it only guards against zero.
    """
    if not any(map(_has_filter_or_forecast, promql.nodes(node))):
        return WatchedQuery(promql.to_text(node))
    if isinstance(node, ast.AggregateExpr):
        return _aggregate(node)
    if isinstance(node, ast.Call) and node.func.name in _FORECASTS:
        return _measured(_unranged(node.args[0]))
    if isinstance(node, ast.BinaryExpr):
        if (
            _is_comparison(node)
            and not (node.modifier and node.modifier.return_bool)
            and (sides := _sides(node))
        ):
            return sides[0]
        if str(node.op) == "/" and _calls(node.rhs, "deriv") and promql.selectors(node.lhs):
            return _measured(node.lhs)  # the time until it runs out is a forecast too
    if not promql.selectors(node):
        return WatchedQuery(promql.to_text(node))
    return _rebuilt(node, next(part for part in promql.children(node) if promql.selectors(part)))


def _has_filter_or_forecast(node: ast.Expr) -> bool:
    if isinstance(node, ast.Call):
        return node.func.name in (*_FORECASTS, "deriv")
    return isinstance(node, ast.BinaryExpr | ast.AggregateExpr) and str(node.op) in (
        *_MIRRORED,
        "topk",
        "bottomk",
    )


def _rebuilt(node: ast.Expr, part: ast.Expr) -> WatchedQuery:
    """Apply `_measured` to one child of a node.

    It is replaced in the text, as the parser's trees are immutable.
    """
    whole, old, new = promql.to_text(node), promql.to_text(part), _measured(part)
    enclosed = not isinstance(node, ast.BinaryExpr | ast.UnaryExpr | ast.SubqueryExpr)
    text = whole.replace(old, new.query if enclosed or new.query == old else f"({new.query})", 1)
    return WatchedQuery(text, new.harmful)


def _aggregate(node: ast.AggregateExpr) -> WatchedQuery:
    inner, operator = bare(node.expr), str(node.op)
    if operator == "count" and isinstance(inner, ast.BinaryExpr) and _is_comparison(inner):
        # The same number while any series passes the test, and zero rather than nothing while none does.
        test = f"{promql.to_text(inner.lhs)} {inner.op} "
        counted = promql.to_text(node).replace(f"{test}bool ", test, 1).replace(test, f"{test}bool ", 1)
        return WatchedQuery("sum" + counted.removeprefix("count"), "up")
    if operator in ("topk", "bottomk"):  # a series in the top now may not have been there before
        return _measured(inner)
    watched = _rebuilt(node, node.expr)
    if operator in ("min", "max") and watched.harmful:  # take the worst series, as the filter did
        return replace(watched, query=("max" if watched.harmful == "up" else "min") + watched.query[3:])
    return watched


def _unranged(node: ast.Expr) -> ast.Expr:
    node = bare(node)
    return promql.children(node)[0] if isinstance(node, ast.MatrixSelector | ast.SubqueryExpr) else node


def _calls(node: ast.Expr, *functions: str) -> bool:
    return any(isinstance(part, ast.Call) and part.func.name in functions for part in promql.nodes(node))


def _is_comparison(node: ast.Expr) -> bool:
    node = bare(node)
    return isinstance(node, ast.BinaryExpr) and str(node.op) in _MIRRORED


def _is_test(node: ast.Expr) -> bool:
    node = bare(node)
    joins = isinstance(node, ast.BinaryExpr) and str(node.op) in ("and", "or", "unless")
    return _is_comparison(node) or (joins and any(map(_is_comparison, promql.nodes(node))))


def _is_default(node: ast.BinaryExpr) -> bool:
    """Return whether the node only supplies a default, as in `x or vector(0)`."""
    return str(node.op) == "or" and not promql.selectors(node.rhs) and not _is_test(node.lhs)


def _adds_labels(node: ast.BinaryExpr) -> bool:
    """Return whether the node only adds labels, as in `(x > 5) * on(instance) group_left(nodename) uname`."""
    many_to_one = node.modifier and node.modifier.card == ast.VectorMatchCardinality.ManyToOne
    return bool(many_to_one) and str(node.op) in "*+"
