"""Works out what a query measures from its parts, as in dimensional analysis."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

import promql_parser as ast

from connectors.prometheus import promql
from connectors.prometheus.alerts.quantity import Quantity, of_selector

Definitions = Callable[[ast.VectorSelector], ast.Expr | None]  # gives the query of a recording rule

_PARTS = re.compile(r"err|fail|drop|miss|hit|reject|timeout|used|active|busy|ready|avail|free")
_WHOLES = re.compile(
    r"(?i)(^|_)(max|limits?|capacity|quota|size|desired|spec|allocatable|resource_requests)(_|$)"
)
_KEEP_UNIT = re.compile(
    r"abs|ceil|floor|round|clamp.*|label_.*|sort.*|scalar|vector|histogram_(sum|count)"
    r"|(avg|min|max|last)_over_time"
)


def meaning(node: ast.Expr, definitions: Definitions) -> Quantity:
    node = promql.bare(node)
    if isinstance(node, ast.VectorSelector):
        definition = definitions(node)
        named = of_selector(node)
        defined = meaning(definition, definitions) if definition else named
        # The name of a rule was chosen by a person, and is the better one unless its query is understood.
        return defined if defined.kind or defined.outcome or not named.kind else named
    if isinstance(node, ast.BinaryExpr):
        return _binary(node, definitions)
    inner = next(part for part in promql.children(node)[::-1] if promql.selectors(part))
    quantity = meaning(inner, definitions)
    if isinstance(node, ast.Call):
        return _call(node, quantity)
    if isinstance(node, ast.UnaryExpr):
        return replace(quantity, scale=-quantity.scale)
    if not isinstance(node, ast.AggregateExpr):
        return quantity
    if str(node.op) in ("count", "count_values", "group", "stddev", "stdvar"):
        return Quantity(f"{quantity.stem}_{node.op}", kind="unknown")
    if str(node.op) == "quantile":
        return replace(quantity, percentile=True)
    if str(node.op) == "avg" and quantity.of_each_core:
        return replace(quantity, unit="ratio", rate=False)
    return quantity


def _call(node: ast.Call, of: Quantity) -> Quantity:
    name = node.func.name
    if name in ("rate", "irate"):
        return replace(of, rate=True)
    if name == "increase":
        return replace(of, increase=True)
    if name == "histogram_quantile":
        level = _number(node.args[0])
        return of.statistic("quantile" if level is None else f"p{level * 100:g}".replace(".", ""))
    if name == "quantile_over_time":
        return replace(of, percentile=True)
    if name == "histogram_avg":
        return of.statistic("mean")
    if name == "histogram_fraction":
        return replace(of, part="bucket", outcome="fast").share()
    if name in ("histogram_sum", "histogram_count"):
        return replace(of, part=name.removeprefix("histogram_"))
    if name in ("delta", "idelta", "deriv"):
        return replace(of, stem=f"{of.stem}_change", rate=name == "deriv")
    if name in ("changes", "resets"):
        restarts = name == "resets" or re.search("(start|boot)_time", of.stem)
        return Quantity(f"{of.stem}_{name}", kind="restarts" if restarts else "unknown")
    if _KEEP_UNIT.fullmatch(name):
        return of
    return Quantity(f"{of.stem}_{name}", kind=None if name == "sum_over_time" else "unknown")


def _binary(node: ast.BinaryExpr, definitions: Definitions) -> Quantity:
    operator = str(node.op)
    left, right = (
        meaning(side, definitions) if promql.selectors(side) else None for side in (node.lhs, node.rhs)
    )
    if node.modifier and node.modifier.return_bool:
        return _passing(node, left or right or Quantity("value"))
    if left and right:
        if operator == "/":
            return _quotient(left, right)
        if operator == "-":
            return _difference(left, right)
        if operator == "+" and left.stem != right.stem:
            return replace(left, stem=_shared(left.stem, right.stem) or f"{left.stem}_plus_{right.stem}")
        joins = node.modifier and node.modifier.matching
        return Quantity(f"{left.stem}_times_{right.stem}") if operator == "*" and not joins else left
    quantity, constant = left or right, promql.bare(node.rhs if left else node.lhs)
    assert quantity
    number = _number(constant)
    if operator == "-" and isinstance(constant, ast.Call) and constant.func.name == "time":
        stem = re.sub(r"_(timestamp|time)\b", "", quantity.stem)
        return Quantity(f"{stem}_{'remaining' if left else 'age'}", "seconds", kind="unknown")
    if operator == "*" or (operator == "/" and left):
        factor = (number if operator == "*" else 1 / number) if number else float("nan")
        return replace(quantity, scale=quantity.scale * factor)
    if operator == "-" and right and number:
        return quantity.complement(number)
    return Quantity(f"{quantity.stem}_derived") if operator in "+-/^%" else quantity


def _passing(test: ast.BinaryExpr, of: Quantity) -> Quantity:
    """Return the quantity of a `bool` comparison: whether a series passes the test, or how many do."""
    operator, limit = str(test.op), _number(test.rhs)
    if of.kind == "alive" and limit in (0, 1):
        well = operator in (">", ">=") or (operator, limit) in (("==", 1), ("!=", 0))
        stem = re.sub(r"(^|_)up$", r"\1targets", of.stem)
        return Quantity(f"{stem}_up", kind="alive") if well else Quantity(f"{stem}_down", kind="restarts")
    word = {">": "above", "<": "below", "=": "at", "!": "not_at"}[operator[0]]
    return Quantity(f"{of.stem}_{word}_threshold", kind="unknown")


def _quotient(part: Quantity, whole: Quantity) -> Quantity:
    scaled = replace(part, scale=part.scale / whole.scale)
    counts_events = whole.part == "count" or (whole.is_flow and not whole.unit)
    if (part.part == "sum" and whole.stem.startswith(part.stem)) or (
        part.is_flow and part.is_time and counts_events
    ):
        return scaled.statistic("mean")
    alike = part.is_flow == whole.is_flow and part.measure == whole.measure
    within = (
        part.outcome
        or part.measure
        or _PARTS.search(part.stem)
        or set(whole.stem.split("_")) <= set(part.stem.split("_"))
    )
    if (
        (alike and within)
        or _WHOLES.search(whole.stem)
        or (part.kind in ("alive", "restarts") and whole.stem.endswith("_count"))
    ):
        return scaled.share()
    return Quantity(f"{part.stem}_per_{whole.stem.removeprefix(_shared(part.stem, whole.stem) + '_')}")


def _difference(whole: Quantity, part: Quantity) -> Quantity:
    if (part.outcome and not whole.outcome) or (part.is_spare and not whole.is_spare):
        return part.rest()
    if part.stem == whole.stem:
        return replace(whole, stem=f"{whole.stem}_change")
    other = part.stem.removeprefix(_shared(whole.stem, part.stem) + "_")
    return replace(whole, stem=f"{whole.stem}_minus_{other}", kind="unknown", outcome=None)


def _shared(one: str, other: str) -> str:
    """Return the words with which both names begin."""
    return "_".join(
        word
        for word, _ in takewhile(
            lambda pair: pair[0] == pair[1], zip(one.split("_"), other.split("_"), strict=False)
        )
    )


def _number(node: ast.Expr) -> float | None:
    node = promql.bare(node)
    return node.val if isinstance(node, ast.NumberLiteral) else None
