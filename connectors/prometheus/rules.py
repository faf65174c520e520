"""From an alert's rule to the quantity that it watches."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import parse_qs

import promql_parser as ast

from connectors.prometheus import promql

if TYPE_CHECKING:
    from connectors.prometheus.client import Rule

_COMPARISONS = ("==", "!=", ">", "<", ">=", "<=")
_RATES = ("rate", "irate")
_FAILURE = re.compile(r"(?i)^5|\|5|\[45\]|err|fail")
_SUCCESS = re.compile(r"(?i)^[23]|\[23\]|ok|success")
_UNIT = re.compile(r"_(seconds|milliseconds|ms|bytes)(?=_|$)")
_MAX_LENGTH = 20_000


@dataclass(frozen=True)
class Watched:
    """One quantity that can make a rule fire."""

    condition: str
    query: str  # without the threshold
    name: str
    labels: dict[str, str]  # what the selectors pin down, though the result may no longer say it


def expression_of(generator_url: str) -> str | None:
    """The rule in an alert's generatorURL, which is never fetched: its host may mean nothing here."""
    return parse_qs(generator_url.partition("?")[2]).get("g0.expr", [""])[0] or None


def rule_of(labels: Mapping[str, str], rules: "Sequence[Rule]") -> "Rule | None":
    """Names of alerts repeat, typically once per severity."""
    named = [rule for rule in rules if rule.name == labels.get("alertname")]
    firing = [
        rule for rule in named if any(alert.labels.items() <= labels.items() for alert in rule.alerts or ())
    ]
    fitting = [
        rule
        for rule in named
        if all("{{" in value or labels.get(name) == value for name, value in (rule.labels or {}).items())
    ]
    return next(iter(firing or (fitting if len({rule.query for rule in fitting}) == 1 else ())), None)


def watched_by(expression: str) -> list[Watched]:
    """One for each side of an `or`; none if the rule reads no metric or cannot be parsed."""
    # The parser recurses, and an alert's text is not ours.
    tame = (
        len(expression) <= _MAX_LENGTH
        and len(re.findall(r"[-+*/%^(<>=]|\b(?:and|or|unless)\b", expression)) < 400
    )
    parsed = promql.parse(expression) if tame else None
    watched = []
    for condition in _alternatives(parsed) if parsed else ():
        quantity = _quantity(condition)
        if selectors := promql.selectors(quantity):
            pinned = {
                name: value for name, value in promql.equalities(selectors[0]).items() if name != "__name__"
            }
            watched.append(
                Watched(promql.to_text(condition), promql.to_text(quantity), _name(quantity), pinned)
            )
    return watched


def _bare(node: ast.Expr) -> ast.Expr:
    return _bare(node.expr) if isinstance(node, ast.ParenExpr) else node


def _alternatives(node: ast.Expr) -> list[ast.Expr]:
    node = _bare(node)
    if isinstance(node, ast.BinaryExpr) and str(node.op) == "or":
        return _alternatives(node.lhs) + _alternatives(node.rhs)
    return [node]


def _quantity(node: ast.Expr) -> ast.Expr:
    node = _bare(node)
    if isinstance(node, ast.Call) and node.func.name in ("absent", "absent_over_time"):
        argument = _bare(node.args[0])
        return argument.vector_selector if isinstance(argument, ast.MatrixSelector) else _quantity(argument)
    if not isinstance(node, ast.BinaryExpr):
        return node
    operator = str(node.op)
    if operator in _COMPARISONS:
        return _quantity(node.lhs if promql.selectors(node.lhs) else node.rhs)
    if operator in ("and", "unless"):
        return _quantity(node.lhs)
    # `(x > 5) * on(instance) group_left(nodename) node_uname_info` only adds a label.
    adds_labels = (
        operator == "*" and node.modifier and node.modifier.card == ast.VectorMatchCardinality.ManyToOne
    )
    left = _bare(node.lhs)
    return _quantity(left) if adds_labels and _quantity(left) is not left else node


def _name(quantity: ast.Expr) -> str:
    """A name whose words say what kind of signal this is, and claim a unit only where it is certain."""
    parts, selectors = list(promql.nodes(quantity)), promql.selectors(quantity)
    functions = {part.func.name for part in parts if isinstance(part, ast.Call)}
    operations = [part for part in parts if isinstance(part, ast.BinaryExpr)]
    metric = promql.metric_of(selectors[0]).replace(":", "_") or "value"
    stem = re.sub(r"_(bucket|sum|count|total)$", "", metric)
    divides = any(
        str(op.op) == "/" and promql.selectors(op.lhs) and promql.selectors(op.rhs) for op in operations
    )
    factors = {
        side.val
        for op in operations
        for side in map(_bare, (op.lhs, op.rhs))
        if str(op.op) in "*/" and isinstance(side, ast.NumberLiteral) and side.val
    }
    inverted = any(str(op.op) == "-" and not promql.selectors(op.lhs) for op in operations)
    share = "percent" if factors == {100} else "" if factors else "ratio"
    if "histogram_quantile" in functions or (divides and metric.endswith("_sum")):
        unit = _UNIT.search(stem)
        name = _UNIT.sub("", stem)
        if unit and unit[1] != "bytes" and not re.search("duration|latency", name):
            name += "_latency"
        return name + (unit[0] if unit and not factors else "")
    if outcome := _outcome(selectors[0], inverted and divides):
        subject = re.sub(r"_(duration|latency)", "", _UNIT.sub("", stem))
        rate = "per_second" if functions.intersection(_RATES) and not factors else ""
        return f"{subject}_{outcome}_{share if divides else rate}".rstrip("_")
    if divides or (inverted and "cpu" in stem):
        name = _UNIT.sub("", stem)
        if inverted:
            name = re.sub(r"(?i)_(mem)?(available|avail|free)", "_used", name)
        return f"{name}_{share}".rstrip("_")
    if functions.intersection(_RATES):
        if metric.endswith("_count"):
            stem = re.sub(r"_(duration|latency)", "", _UNIT.sub("", stem))
        name = stem.replace("_seconds", "_cores") if "cpu" in stem else f"{stem}_per_second"
        return re.sub(r"_(cores|per_second|bytes)", "", name) if factors else name
    name = f"{stem}_increase" if "increase" in functions else metric
    return _UNIT.sub("", name) if factors else name


def _outcome(selector: ast.VectorSelector, inverted: bool) -> str | None:
    """Whether the selector picks failed or successful requests."""
    for matcher in selector.matchers.matchers:
        failure, success = _FAILURE.search(matcher.value), _SUCCESS.search(matcher.value)
        if re.search("code|status|outcome|result|classification", matcher.name) and (failure or success):
            negated = matcher.op in (ast.MatchOp.NotEqual, ast.MatchOp.NotRe)
            return "error" if bool(failure) ^ negated ^ inverted else "success"
    return None
