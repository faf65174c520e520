"""Read and rewrite PromQL."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import promql_parser as ast

from connectors.names import quote

_MAX_DEPTH = 40
# These choose among series, or invent labels, so filtering their input would change their answer.
_OPAQUE = {
    "topk",
    "bottomk",
    "limitk",
    "limit_ratio",
    "count_values",
    "scalar",
    "absent",
    "absent_over_time",
    "info",
}

# The parser knows the functions of Prometheus 3, which renamed this one.
_SMOOTHING = [ast.ValueType.Matrix, ast.ValueType.Scalar, ast.ValueType.Scalar]
ast.register_extra_functions([ast.Function("holt_winters", _SMOOTHING, ast.ValueType.Vector)])


def is_within_limits(query: str) -> bool:
    """The parser recurses, as do those who read its trees, and an alert's text is not ours."""
    if len(query) > 20_000 or len(re.findall(r"(?i)[-+*/%^(<>=]|\b(?:and|or|unless)\b", query)) >= 400:
        return False
    level = [expression] if (expression := parse(query)) else []
    for _ in range(_MAX_DEPTH):
        level = [child for node in level for child in children(node)]
    return not level


def parse(query: str) -> ast.Expr | None:
    """None for what the parser does not know, which a server with its own dialect may still accept."""
    try:
        expression = ast.parse(query)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # an absurd duration makes the parser panic, which is no Exception
        return None
    # VictoriaMetrics' {a="1" or b="2"} would not survive being rewritten.
    return None if any(each.matchers.or_matchers for each in selectors(expression)) else expression


def nodes(expression: ast.Expr) -> Iterator[ast.Expr]:
    """Every part, left to right. Changing a selector changes the expression."""
    waiting = [expression]  # nested generators would take time with the square of the depth
    while waiting:
        yield (node := waiting.pop())
        waiting += children(node)[::-1]


def bare(node: ast.Expr) -> ast.Expr:
    return bare(node.expr) if isinstance(node, ast.ParenExpr) else node


def selectors(expression: ast.Expr) -> list[ast.VectorSelector]:
    return [node for node in nodes(expression) if isinstance(node, ast.VectorSelector)]


def metric_of(selector: ast.VectorSelector) -> str:
    return selector.name or equalities(selector).get("__name__", "")


def equalities(selector: ast.VectorSelector) -> dict[str, str]:
    return {each.name: each.value for each in selector.matchers.matchers if each.op == ast.MatchOp.Equal}


def to_text(expression: ast.Expr) -> str:
    """The parser prints strings and dotted labels as they are, so they are escaped while it prints."""
    saved: list[tuple[ast.Expr, str, object]] = []

    def swap(node: ast.Expr, attribute: str, value: object) -> None:
        saved.append((node, attribute, getattr(node, attribute)))
        setattr(node, attribute, value)

    for node in nodes(expression):
        if isinstance(node, ast.StringLiteral):
            swap(node, "val", quote(node.val)[1:-1])
        elif isinstance(node, ast.VectorSelector):
            escaped = [
                ast.Matcher(m.op, _label(m.name), quote(m.value)[1:-1]) for m in node.matchers.matchers
            ]
            swap(node, "matchers", ast.Matchers(escaped))
    text = str(expression)
    for node in nodes(expression):
        if isinstance(node, ast.SubqueryExpr) and node.step is None:  # it prints [5m:] as [5m]
            inner = str(node.expr)
            text = text.replace(str(node), inner + str(node).removeprefix(inner).replace("]", ":]", 1))
    for node, attribute, value in saved:
        setattr(node, attribute, value)
    for node in nodes(expression):
        if isinstance(node, ast.AggregateExpr) and (by := node.modifier):  # which cannot be changed
            text = text.replace(f" ({', '.join(by.labels)})(", f" ({', '.join(map(_label, by.labels))})(")
    return text


def _label(name: str) -> str:
    """Quoted only where it must be, since only Prometheus 3 understands that."""
    return name if name.isascii() and name.isidentifier() else quote(name)


def one_of(label: str, values: Iterable[str]) -> ast.Matcher:
    """An empty value stands for a missing label."""
    distinct = sorted(set(values))
    if len(distinct) == 1:
        return ast.Matcher(ast.MatchOp.Equal, label, distinct[0])
    escaped = ("".join(f"\\{c}" if c in r"\.+*?()|[]{}^$" else c for c in value) for value in distinct)
    return ast.Matcher(ast.MatchOp.Re, label, "|".join(escaped))


def none_of(label: str, values: Iterable[str]) -> ast.Matcher:
    matcher = one_of(label, values)
    opposite = ast.MatchOp.NotEqual if matcher.op == ast.MatchOp.Equal else ast.MatchOp.NotRe
    return ast.Matcher(opposite, label, matcher.value)


def result_labels(expression: ast.Expr) -> list[str]:
    """Those that it groups by, or that targets usually have, if they reach its result unchanged."""
    grouped = [
        label
        for node in nodes(expression)
        if isinstance(node, ast.AggregateExpr) and node.modifier
        for label in node.modifier.labels
    ]
    candidates = dict.fromkeys(("namespace", "job", *grouped, "instance"))
    return [label for label in candidates if _label(label) == label and any(_sources_of(label, expression))]


def narrow(query: str, matchers: Iterable[ast.Matcher]) -> str:
    """A cheaper query with the same values for the series that match. Others may remain in its result."""
    expression = parse(query)
    if expression is None:
        return query
    for matcher in matchers:
        if _label(matcher.name) == matcher.name != "__name__":
            for selector in _sources_of(matcher.name, expression):
                selector.matchers = ast.Matchers([*selector.matchers.matchers, matcher])
    text = to_text(expression)
    return text if parse(text) else query


def _sources_of(label: str, node: ast.Expr) -> Iterator[ast.VectorSelector]:
    """The selectors whose `label` reaches the result unchanged."""
    if isinstance(node, ast.VectorSelector):
        yield node
    for child in _carriers(label, node):
        yield from _sources_of(label, child)


def _carriers(label: str, node: ast.Expr) -> list[ast.Expr]:
    if isinstance(node, ast.AggregateExpr):
        by = node.modifier
        kept = by is not None and (label in by.labels) == (by.type == ast.AggModifierType.By)
        return [node.expr] if kept and str(node.op) not in _OPAQUE else []
    if isinstance(node, ast.Call):
        writes = node.func.name in ("label_replace", "label_join") and quote(label) in str(node.args[1])
        return [] if writes or node.func.name in _OPAQUE or label == "le" else node.args
    if isinstance(node, ast.BinaryExpr) and node.modifier and (on := node.modifier.matching):
        if (label in on.labels) == (on.type == ast.LabelModifierType.Include):
            return [node.lhs, node.rhs]
        if label in (node.modifier.group_labels or ()):
            return []
        if str(node.op) in ("and", "unless") or node.modifier.card == ast.VectorMatchCardinality.ManyToOne:
            return [node.lhs]
        return [node.rhs] if node.modifier.card == ast.VectorMatchCardinality.OneToMany else []
    return children(node)


def children(node: Any) -> list[ast.Expr]:
    if isinstance(node, ast.BinaryExpr):
        return [node.lhs, node.rhs]
    if isinstance(node, ast.Call):
        return node.args
    if isinstance(node, ast.MatrixSelector):
        return [node.vector_selector]
    return [
        child for child in (getattr(node, "param", None), getattr(node, "expr", None)) if child is not None
    ]


def select(metric: str, *matchers: str) -> str:
    """Names that only Prometheus 3 allows are written in the one way that every server accepts."""
    if not (metric.isascii() and metric.replace(":", "_").isidentifier()):
        metric, matchers = "", (f"__name__={quote(metric)}", *matchers)
    inside = ", ".join(filter(None, matchers))
    return f"{metric}{{{inside}}}" if inside else metric
