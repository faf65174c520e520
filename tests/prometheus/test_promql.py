"""Syntax of Prometheus 3 that the parser's library lacks."""

import pytest

from connectors.prometheus import promql
from connectors.prometheus.alerts.conditions import conditions_of


@pytest.mark.parametrize(
    ("newer", "older"),
    [
        ("x_1_000 > 1_000", "x_1_000 > 1000"),
        ("x > 1_000.000_5", "x > 1000.0005"),
        ("rate(x[5m*2])", "rate(x[10m])"),
        ("rate(x[(1h - 30m) / 2:2^2 * 15s])", "rate(x[15m:1m])"),
        ("rate(x[1m+30:])", "rate(x[90s:])"),
        ("x offset (5m*(1+1))", "x offset 10m"),
        ("x offset -(5m*2)", "x offset -10m"),
        ('x{a="1_000",b=~"[5m*2]"} > 1_0', 'x{a="1_000",b=~"[5m*2]"} > 10'),
    ],
)
def test_newer_syntax_means_the_same_as_the_older(newer, older):
    assert promql.to_text(promql.parse(newer)) == promql.to_text(promql.parse(older))


@pytest.mark.parametrize("query", ["rate(x[5m/0])", "rate(x[5m-10m])", "rate(x[y*2])", "x[9^9^9]", "x[5i]"])
def test_what_is_no_duration_is_not_parsed(query):
    assert promql.parse(query) is None


def test_a_rule_in_the_newer_syntax_loses_its_threshold():
    [condition] = conditions_of("rate(errors_total[5m*2]) > 1_000")
    [side] = condition.sides
    assert (side.query, side.harmful) == ("rate(errors_total{}[10m])", "up")
