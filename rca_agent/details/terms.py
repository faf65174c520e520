"""Splits a series' query into the terms that it adds up, which still have all their labels."""

from collections.abc import Iterator
from dataclasses import dataclass

import promql_parser as ast

from connectors.prometheus import promql

_AGGREGATIONS = ("sum", "avg", "max", "min")


@dataclass(frozen=True)
class Terms:
    """The series is `scale * sum(numerator) / sum(denominator)`. A rate or a gauge has no denominator."""

    numerator: str
    denominator: str | None = None
    scale: float = 1.0


def terms_of(query: str) -> list[Terms]:
    """Returns the terms of each alternative in `a or b`. A quantile is replaced by its histogram's mean."""
    expression = promql.parse(query) if promql.is_within_limits(query) else None
    found = map(_terms, _alternatives(expression)) if expression else ()
    return list(dict.fromkeys(filter(None, found)))


def _alternatives(node: ast.Expr) -> Iterator[ast.Expr]:
    node = promql.bare(node)
    if isinstance(node, ast.BinaryExpr) and str(node.op) == "or":
        yield from _alternatives(node.lhs)
        yield from _alternatives(node.rhs)
    else:
        yield node


def _terms(node: ast.Expr, scale: float = 1.0) -> Terms | None:
    node = _unguarded(node)
    if isinstance(node, ast.Call) and node.func.name == "histogram_quantile":
        buckets = _summand(node.args[1])
        return _mean_of(buckets, scale) if buckets else None
    if not isinstance(node, ast.BinaryExpr):
        summand = _summand(node)
        return Terms(promql.to_text(summand), None, scale) if summand else None
    left, operator, right = promql.bare(node.lhs), str(node.op), promql.bare(node.rhs)
    if isinstance(left, ast.NumberLiteral) and operator == "*":
        left, right = right, left
    if isinstance(right, ast.NumberLiteral):
        if operator not in ("*", "/") or right.val <= 0:
            return None
        return _terms(left, scale * right.val if operator == "*" else scale / right.val)
    above, below = _summand(left), _summand(right)
    if operator == "/" and above and below:
        return Terms(promql.to_text(above), promql.to_text(below), scale)
    return None


def _unguarded(node: ast.Expr) -> ast.Expr:
    """Strips `> 0` and clamps, which only keep a quotient in its range."""
    node = promql.bare(node)
    if isinstance(node, ast.Call) and node.func.name.startswith("clamp"):
        return _unguarded(node.args[0])
    if isinstance(node, ast.BinaryExpr) and str(node.op) == ">" and str(node.rhs) == "0":
        return node if node.modifier and node.modifier.return_bool else _unguarded(node.lhs)
    return node


def _summand(node: ast.Expr) -> ast.Expr | None:
    """Returns the operand of an aggregation, or else the series itself, which may have several replicas."""
    node = _unguarded(next(_alternatives(node)))  # as in `sum(errors) or vector(0)`
    if isinstance(node, ast.AggregateExpr):
        return node.expr if str(node.op) in _AGGREGATIONS else None
    return node if isinstance(node, ast.Call | ast.VectorSelector) and promql.selectors(node) else None


def _mean_of(buckets: ast.Expr, scale: float) -> Terms | None:
    """Quantiles do not add up, but the time spent and the number of requests do."""
    selectors = promql.selectors(buckets)
    names = [selector.name or "" for selector in selectors]
    if not any(name.endswith("_bucket") for name in names):
        native = promql.to_text(buckets)
        is_recorded = any(":" in name for name in names)
        return None if is_recorded else Terms(f"histogram_sum({native})", f"histogram_count({native})", scale)

    def ending_in(suffix: str) -> str:
        for selector, name in zip(selectors, names, strict=True):
            selector.name = name.removesuffix("_bucket") + suffix
        return promql.to_text(buckets)

    return Terms(ending_in("_sum"), ending_in("_count"), scale)
