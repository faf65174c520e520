"""Whatever a rule looks like, reading it ends in valid queries and names, never in a crash."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connectors.context import SeriesInfo
from connectors.prometheus import promql
from connectors.prometheus.alerts.conditions import conditions_of
from connectors.prometheus.alerts.meaning import meaning

SELECTORS = [
    "up",
    'a_seconds_bucket{le="1"}',
    'b_total{code="500",path="x\\" > 1"}',
    "j:c_bytes:ratio5m",
    ":d:",
    '{job="e"}',
]
UNARY = [
    "({})",
    "-({})",
    "1 - ({})",
    "({}) / 0",
    "0 * ({})",
    "100 / ({})",
    "time() - ({})",
    "({}) > 0",
    "1 == ({})",
    "({}) == bool 0",
    "count by(a)({})",
    "min({})",
    "topk(1, {})",
    'count_values("v", {})',
    "quantile(0.5, {})",
    "absent({})",
    "absent_over_time(({})[1h:])",
    "rate(({})[5m:1m])",
    "predict_linear(({})[1h:], 60)",
    "deriv(({})[5m:])",
    "holt_winters(({})[5m:], 0.5, 0.5)",
    "histogram_quantile(0.9, {})",
    "histogram_quantile(scalar({}), vector(1))",
    "vector(scalar({}))",
    "({}) or vector(0)",
    "hour() > 8 and on() ({})",
    "vector(1) unless ({})",
    "predict_linear(vector(1)[5m:], scalar({}))",
    "topk(scalar({}), vector(1))",
    "clamp_max({}, 1)",
    'label_replace({}, "a", "$1", "b", "(.*)")',
]
BINARY = [
    "+",
    "-",
    "*",
    "/",
    "%",
    "^",
    "atan2",
    ">",
    "!=",
    "< bool",
    "and",
    "or",
    "unless",
    "* on(a) group_left(b)",
]
RULES = st.recursive(
    st.sampled_from(SELECTORS),
    lambda inner: (
        st.builds(str.format, st.sampled_from(UNARY), inner)
        | st.builds("({}) {} ({})".format, inner, st.sampled_from(BINARY), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=500, deadline=None, derandomize=True)
@given(RULES)
def test_every_side_is_a_query_with_a_name(rule):
    assert promql.parse(rule)
    for condition in conditions_of(rule):
        assert promql.parse(condition.query)
        for side in condition.sides:
            quantity = meaning(promql.parse(side.query), lambda selector: None)
            assert re.fullmatch(r"\w+", quantity.name)
            SeriesInfo(kind=quantity.result_kind, unit=quantity.result_unit, harmful=side.harmful)


@pytest.mark.parametrize("step", [" + 1", " > 1", " > y", " or x", " unless x"])
def test_a_rule_that_is_nested_too_deeply_is_passed_over(step):
    assert conditions_of("x" + step * 38)
    assert conditions_of("x" + step * 300) == []


@pytest.mark.parametrize("name", ["holt_winters", "double_exponential_smoothing"])
def test_a_smoothed_series_is_read_as_measured(name):
    [condition] = conditions_of(f"{name}(depth[10m], 0.3, 0.1) > 5")
    assert [(side.query, side.harmful) for side in condition.sides] == [("depth{}", "up")]
    assert promql.narrow(condition.query, [promql.one_of("job", ["a"])]).startswith(
        f'{name}(depth{{job="a"}}'
    )


@pytest.mark.parametrize(
    "call",
    [
        "mad_over_time(x[5m])", "first_over_time(x[5m])", "ts_of_max_over_time(x[5m])", "histogram_avg(x)",
        "histogram_stddev(x)", "histogram_fraction(0, 1, x)", 'sort_by_label(x, "a", "b")', "info(x)",
        "limitk(2, x)", "limit_ratio(0.5, x)",
    ],
)  # fmt: skip
def test_the_newer_functions_are_read(call):
    condition, _ = conditions_of(f"{call} > 5 and x > 1")
    assert condition.sides[0].query.replace("{}", "") == call
