"""Whether a series is a percentile: as stated, read from its query, or guessed from its name."""

import pytest

from connectors.context import SeriesInfo, as_context
from connectors.prometheus import promql
from connectors.prometheus.alerts.meaning import meaning
from connectors.prometheus.profiles.loading import load_profiles
from connectors.prometheus.profiles.query import Query
from rca_agent.window.series import describe

PERCENTILES = """latency_p95 latency_p99_9_ms LatencyP50 tp99 latency_99 latency-90 duration_seconds_0.99
response_time_95 latency_99th 95p_latency median_latency latency_max_seconds min_free_bytes rt_q75
latency.p90.value latency_0.9"""
OTHERS = """http_5xx_error_ratio s3_latency k8s_cpu latency_seconds p2p_latency http_500_errors node_load15
requests_per_min errors_5min latency_5m requests_slower_than_50ms ipv4_latency sensor_95 admin_latency"""
MEAN = "rate(x_seconds_sum[1m]) / rate(x_seconds_count[1m])"


def is_percentile(column, stated=None):
    return describe([column], stated)[0].percentile


@pytest.mark.parametrize("metric", (PERCENTILES + " " + OTHERS).split())
def test_only_real_signs_in_a_name_count(metric):
    assert is_percentile(metric + '{service="web"}') == (metric in PERCENTILES.split())


def test_labels_tell_and_the_name_of_an_entity_does_not():
    assert is_percentile('rpc_seconds{service="web",quantile="0.9"}')
    assert is_percentile('latency{service="web",stat="p99"}')
    assert not is_percentile('latency{service="web",stat="Average"}')
    assert not is_percentile('latency{service="p99"}')


def test_a_statement_overrules_the_name_and_holds_for_all_replicas():
    stated = as_context({"series": {"c17": {"percentile": True}, "max_rt": {"percentile": False}}}).series
    unmarked, marked = describe(['c17{service="web",pod="web-1"}', 'max_rt{service="web"}'], stated)

    assert (unmarked.percentile, unmarked.pooled().percentile, marked.percentile) == (True, True, False)
    assert SeriesInfo(percentile=False).over(SeriesInfo(percentile=True)).percentile is False


@pytest.mark.parametrize(
    "query",
    [
        "histogram_quantile(0.9, sum by(le)(rate(x_seconds_bucket[1m]))) * 1000",
        'avg(x_seconds{quantile="0.5"})',
        'x_seconds{quantile="1"}',
        "quantile_over_time(0.9, x[5m])",
        "quantile by(job) (0.9, x)",
    ],
)
def test_a_query_or_a_rule_that_takes_a_quantile_says_so(query):
    assert Query(query=query).stated.percentile
    assert meaning(promql.parse(query), lambda _: None).percentile


@pytest.mark.parametrize(
    "query", [MEAN, f"max by(job)({MEAN})", 'x_seconds{quantile=""}', "rate(s3_total[1m])"]
)
def test_other_queries_and_rules_do_not(query):
    assert not Query(query=query).stated.percentile
    assert not meaning(promql.parse(query), lambda _: None).percentile


def test_built_in_profiles_state_it():
    profile = next(one for one in load_profiles([]).values() if one.requests)

    assert profile.meaning("latency_p95_seconds").percentile
    assert not profile.meaning("latency_seconds").percentile
