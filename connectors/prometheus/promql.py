"""Parses, builds and rewrites PromQL."""

import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import promql_parser as ast

from connectors.names import quote, quote_label

_MAX_DEPTH = 40
_MAX_DURATION_LENGTH = 100  # characters
# Strings and comments are matched first, so that nothing within them is rewritten.
_NEWER_SYNTAX = re.compile(
    r"""("(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|`[^`]*`?|#.*)"""
    r"|(?<![\w:.])(?P<number>\d[\w.]*)|\[(?P<range>[^][]+)\]|\boffset\s*(?P<offset>-?\((?:[^()]|\([^()]*\))*\))"
)
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "%": math.fmod, "^": math.pow,
}  # fmt: skip
# These choose among series or create labels, so filtering their input would change their result.
_OPAQUE = {
    "topk", "bottomk", "limitk", "limit_ratio", "count_values", "scalar", "absent", "absent_over_time", "info"
}  # fmt: skip

# The parser knows the functions of Prometheus 3, which renamed this one.
_SMOOTHING = [ast.ValueType.Matrix, ast.ValueType.Scalar, ast.ValueType.Scalar]
ast.register_extra_functions([ast.Function("holt_winters", _SMOOTHING, ast.ValueType.Vector)])


def is_within_limits(query: str) -> bool:
    """Return whether a query is short and shallow enough to be analysed.

    The parser and the functions that read its trees are recursive, and an alert's query comes from outside.
    """
    if len(query) > 20_000 or len(re.findall(r"(?i)[-+*/%^(<>=]|\b(?:and|or|unless)\b", query)) >= 400:
        return False
    level = [expression] if (expression := parse(query)) else []
    for _ in range(_MAX_DEPTH):
        level = [child for node in level for child in children(node)]
    return not level


def parse(query: str) -> ast.Expr | None:
    """Return None for a query that cannot be parsed. A server with its own dialect may still accept it."""
    expression = _parse(query) or _parse(_NEWER_SYNTAX.sub(_in_older_syntax, query))
    # VictoriaMetrics' {a="1" or b="2"} would not survive being rewritten.
    if expression is None or any(each.matchers.or_matchers for each in selectors(expression)):
        return None
    return expression


def _parse(query: str) -> ast.Expr | None:
    try:
        return ast.parse(query)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # an absurd duration makes the parser panic, and a panic is no Exception
        return None


def _in_older_syntax(match: re.Match[str]) -> str:
    """Rewrite what Prometheus 3 accepts and the parser does not, such as `1_000` and `[5m*2]`."""
    if match["number"]:
        return match["number"].replace("_", "")
    if match["range"]:
        return f"[{':'.join(map(_duration, match['range'].split(':')))}]"
    return f"offset {_duration(match['offset'])}" if match["offset"] else match[0]


def _duration(text: str) -> str:
    """Evaluate arithmetic on durations. Any other text is returned as it is."""
    expression = _parse(text.replace("_", "")) if len(text) <= _MAX_DURATION_LENGTH else None
    try:
        return f"{round(_constant(expression) * 1000)}ms" if expression else text
    except (ValueError, ArithmeticError):
        return text


def _constant(node: ast.Expr) -> float:
    node = bare(node)
    if isinstance(node, ast.NumberLiteral):
        return node.val
    if isinstance(node, ast.UnaryExpr):
        return -_constant(node.expr)
    if isinstance(node, ast.BinaryExpr) and str(node.op) in _ARITHMETIC:
        return _ARITHMETIC[str(node.op)](_constant(node.lhs), _constant(node.rhs))
    raise ValueError("not a constant")


def nodes(expression: ast.Expr) -> Iterator[ast.Expr]:
    """Yield every node from left to right. Changing a yielded selector changes the expression."""
    waiting = [expression]  # nested generators would take quadratic time in the depth
    while waiting:
        yield (node := waiting.pop())
        waiting += children(node)[::-1]


def bare(node: ast.Expr) -> ast.Expr:
    """Return the node without enclosing parentheses."""
    return bare(node.expr) if isinstance(node, ast.ParenExpr) else node


def selectors(expression: ast.Expr) -> list[ast.VectorSelector]:
    return [node for node in nodes(expression) if isinstance(node, ast.VectorSelector)]


def metric_of(selector: ast.VectorSelector) -> str:
    return selector.name or equalities(selector).get("__name__", "")


def equalities(selector: ast.VectorSelector) -> dict[str, str]:
    """Return the labels that a selector matches with `=`, and their values."""
    return {each.name: each.value for each in selector.matchers.matchers if each.op == ast.MatchOp.Equal}


def to_text(expression: ast.Expr) -> str:
    """Print an expression as valid PromQL.

    The parser prints strings and dotted labels unescaped, so they are escaped in the tree while it prints.
    """
    saved: list[tuple[ast.Expr, str, object]] = []

    def swap(node: ast.Expr, attribute: str, value: object) -> None:
        saved.append((node, attribute, getattr(node, attribute)))
        setattr(node, attribute, value)

    for node in nodes(expression):
        if isinstance(node, ast.StringLiteral):
            swap(node, "val", quote(node.val)[1:-1])
        elif isinstance(node, ast.VectorSelector):
            escaped = [
                ast.Matcher(m.op, quote_label(m.name), quote(m.value)[1:-1]) for m in node.matchers.matchers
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
        if isinstance(node, ast.AggregateExpr) and (by := node.modifier):  # the modifier is immutable
            text = text.replace(
                f" ({', '.join(by.labels)})(", f" ({', '.join(map(quote_label, by.labels))})("
            )
    return text


def one_of(label: str, values: Iterable[str]) -> ast.Matcher:
    """Return a matcher for any of `values`. An empty value matches a missing label."""
    distinct = sorted(set(values))
    if len(distinct) == 1:
        return ast.Matcher(ast.MatchOp.Equal, label, distinct[0])
    return ast.Matcher(ast.MatchOp.Re, label, any_of(distinct))


def none_of(label: str, values: Iterable[str]) -> ast.Matcher:
    matcher = one_of(label, values)
    opposite = ast.MatchOp.NotEqual if matcher.op == ast.MatchOp.Equal else ast.MatchOp.NotRe
    return ast.Matcher(opposite, label, matcher.value)


def result_labels(expression: ast.Expr) -> list[str]:
    """Return the labels by which a query can be split.

    They are those that it groups by or that scrape targets have, if they reach its result unchanged.
    """
    grouped = [
        label
        for node in nodes(expression)
        if isinstance(node, ast.AggregateExpr) and node.modifier
        for label in node.modifier.labels
    ]
    candidates = dict.fromkeys(("namespace", "job", *grouped, "instance"))
    return [
        label for label in candidates if quote_label(label) == label and any(_sources_of(label, expression))
    ]


def narrow(query: str, matchers: Iterable[ast.Matcher]) -> str:
    """Push matchers down into a query's selectors, where that cannot change the matching series' values.

    The result is cheaper to evaluate, but may still contain series that do not match.
    """
    expression = parse(query)
    if expression is None:
        return query
    for matcher in matchers:
        if quote_label(matcher.name) == matcher.name != "__name__":
            for selector in _sources_of(matcher.name, expression):
                selector.matchers = ast.Matchers([*selector.matchers.matchers, matcher])
    text = to_text(expression)
    return text if parse(text) else query


def _sources_of(label: str, node: ast.Expr) -> Iterator[ast.VectorSelector]:
    """Yield the selectors whose `label` reaches the result unchanged."""
    if isinstance(node, ast.VectorSelector):
        yield node
    for child in _carriers(label, node):
        yield from _sources_of(label, child)


def _carriers(label: str, node: ast.Expr) -> list[ast.Expr]:
    """Return the children of a node whose `label` reaches the node's result unchanged."""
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
    """Return a selector.

    A name that only Prometheus 3 allows is matched by `__name__`, as all servers accept.
    """
    if not (metric.isascii() and metric.replace(":", "_").isidentifier()):
        metric, matchers = "", (f"__name__={quote(metric)}", *matchers)
    inside = ", ".join(filter(None, matchers))
    return f"{metric}{{{inside}}}" if inside else metric


def matcher(label: str, pattern: str, op: str = "=~") -> str:
    return f"{quote_label(label)}{op}{quote(pattern)}"


def any_of(values: Iterable[str]) -> str:
    """Return a regular expression that matches exactly these values."""
    return "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", value) for value in sorted(set(values)))


def with_label(query: str, label: str, value: object) -> str:
    """Add a constant label, by which the parts of a query joined with `or` can be told apart."""
    return f'label_replace({query}, "{label}", "{value}", "", "")'
