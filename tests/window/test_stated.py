import json

import numpy as np
import pandas as pd
import pytest

from connectors.context import Context, SeriesInfo
from connectors.errors import InputError
from connectors.files import read_context, write_context
from rca_agent import analyze, discover
from rca_agent.quiet import quiet_history
from rca_agent.window.series import Guess, describe, guesses

ROWS = 200


def noisy(level, factor=1.0, seed=0):
    """Multiplied by `factor` in the last 12 rows."""
    values = level * np.random.default_rng(seed).lognormal(0, 0.03, ROWS)
    values[-12:] *= factor
    return values


def frame_of(columns):
    return pd.DataFrame(columns, index=1.8e9 + 15 * np.arange(ROWS))


@pytest.mark.parametrize(
    ("metric", "kind", "unit", "harmful"),
    [
        ("rate_limit_errors_total", "errors", "per_second", 1),
        ("quota_exceeded_total", "errors", "per_second", 1),
        ("idle_timeout_errors_total", "errors", "per_second", 1),
        ("rate_limit_remaining", "saturation", "", -1),
        ("orders_created_total", "traffic", "per_second", 0),
        ("sessions_created_per_second", "traffic", "per_second", 0),
        ("user_info_requests_total", "traffic", "per_second", 0),
        ("sign_up_total", "unknown", "", 0),
        ("page_load_time_seconds", "latency", "seconds", 1),
        ("query_time_ms", "latency", "milliseconds", 1),
        ("time_to_first_byte_seconds", "latency", "seconds", 1),
        ("success_latency_ms", "latency", "milliseconds", 1),
        ("rabbitmq_queue_messages_ready", "saturation", "", 1),
        ("ready_queue_length", "saturation", "", 1),
        ("uptime_ratio", "success", "ratio", -1),
        ("HTTPCode_Target_5XX_Count", "errors", "", 1),
        ("renderTime", "latency", "", 1),
        ("db_query_seconds", "latency", "seconds", 1),
        ("db_query_seconds_count", "traffic", "per_second", 0),
        ("peak_latency_ms", "latency", "milliseconds", 1),
        ("queue_lag_seconds", "saturation", "seconds", 1),
        ("db_pool_connections_in_use", "saturation", "", 1),
        ("db_pool_requests_waiting", "saturation", "", 1),
        ("db_pool_connections_idle", "saturation", "", -1),
        ("http_requests_in_progress", "saturation", "", 1),
        ("kube_deployment_status_replicas_unavailable", "restarts", "", 1),
        ("last_backup_time_seconds", "unknown", "seconds", 0),
        ("hikaricp_connections_max", "setting", "", 1),
        ("http_requests_created", "setting", "", 1),
        ("container_spec_memory_limit_bytes", "setting", "bytes", 1),
        ("mem_total", "setting", "", 1),
    ],
)
def test_guesses_from_a_name(metric, kind, unit, harmful):
    (one,) = describe([f'{metric}{{service="a"}}'])
    assert (one.kind, one.unit, one.harmful) == (kind, unit, harmful)


def test_only_what_is_not_stated_is_listed_as_a_guess():
    columns = ['query_time_ms{service="a"}', 'query_time_ms{service="b"}', 'x{service="a"}']
    assert guesses(columns, {"x": SeriesInfo(kind="cpu")}) == [
        Guess("query_time_ms", "latency", "milliseconds", "up", 2)
    ]


def test_a_statement_on_a_series_refines_that_on_its_metric():
    stated = {"x": SeriesInfo(kind="success", unit="ratio"), 'x{b="2", a="1"}': SeriesInfo(entity="shop/db")}
    one, other = describe(['x{a="1",b="2"}', 'x{service="web"}'], stated)
    assert (one.entity, one.kind, one.unit, one.harmful) == ("db", "success", "ratio", -1)
    assert (other.entity, other.kind) == ("web", "success")


def test_nameless_columns_are_ranked_as_stated():
    frame = frame_of({"c1": noisy(0.1, 4), "c2": noisy(0.05, 7, 1), "c3": noisy(9, 0.1, 2)})
    series = {
        "c1": {"entity": "web", "kind": "latency", "unit": "seconds"},
        "c2": {"entity": "db", "kind": "latency", "unit": "seconds"},
        "c3": {"entity": "db", "kind": "setting"},
    }
    report = analyze(frame, "c1", topology=[("web", "db")], context={"series": series})
    assert report.causes[0].entity == "db"
    assert [(one.series, one.unit) for one in report.causes[0].evidence] == [("c2", "seconds")]
    assert not report.notes


def test_a_stated_call_leads_to_a_callee_that_has_no_series_of_its_own():
    call, own = 'wait{job="web",instance="a:1"}', 'latency_seconds{job="web",instance="a:1"}'
    frame = frame_of({own: noisy(0.1, 4), call: noisy(0.05, 7, 1)})
    context = Context(series={"wait": SeriesInfo("db", "latency", role="call")})
    assert describe([call], context.series)[0].client == "web"
    assert analyze(frame, own, context=context).causes[0].entity == "db"


@pytest.mark.parametrize(
    ("name", "stated", "entity"),
    [
        ('probe_success{job="blackbox",instance="http://shop:8080/health"}', {}, "shop"),
        ('probe_success{service="blackbox-exporter",instance="db:5432"}', {}, "db"),
        ('probe_success{job="blackbox",instance="https://x.example",service="shop"}', {}, "shop"),
        ('ok{job="synthetics"}', {"ok": SeriesInfo("shop", role="probe")}, "shop"),
    ],
)
def test_a_probe_belongs_to_what_it_looks_at(name, stated, entity):
    (one,) = describe([name], stated)
    assert (one.entity, one.probe) == (entity, True)
    assert describe([one.shared_name], stated)[0].entity == entity


def test_statements_reach_learning_through_joined_replicas():
    names = [f'x{{instance="{host}",job="exporter"}}' for host in "abc"]
    stated = {
        name: SeriesInfo(entity, "traffic") for name, entity in zip(names, ("web", "web", "db"), strict=True)
    }
    load = noisy(50)
    frame = frame_of({names[0]: load, names[1]: load, names[2]: load * noisy(3, seed=1)})
    quiet = quiet_history(frame, Context(series=stated))
    db, web = describe(quiet.columns, stated)
    assert (db.entity, db.kind, web.entity, web.kind) == ("db", "traffic", "web", "traffic")
    assert quiet[web.name].median() == pytest.approx(100, rel=0.02)  # traffic adds up
    for caller, callee in ((web, db), (db, web)):
        edges = discover(quiet, "pc", topology=[(caller.entity, callee.entity)], series=stated).edges
        assert (caller.name, callee.name) in [(edge.cause, edge.effect) for edge in edges]


def test_a_measurement_that_is_named_like_a_setting_is_ranked_and_the_rest_are_named():
    frame = frame_of(
        {
            'carts_created{service="a"}': noisy(10, 9),
            'uptime_seconds{service="a"}': np.arange(ROWS),
            'cpu_limit{service="a"}': 2.0,
        }
    )
    report = analyze(frame)
    assert report.causes[0].series == 'carts_created{service="a"}'
    assert "not ranked: uptime_seconds." in report.notes[0]


def test_a_statement_about_no_column_is_reported():
    report = analyze(frame_of({"c1": noisy(1)}), context={"series": {"cl": {"kind": "cpu"}}})
    assert "not in the data: cl." in report.notes[0]


@pytest.mark.parametrize(
    ("info", "message"),
    [
        ({"kind": "latncy"}, "series 'x': 'latncy' is no kind. Choose among: 'latency', "),
        ({"unit": "ms"}, "'ms' is no unit.*'milliseconds'"),
        ({"percentile": "p95"}, "true or false"),
        ({"harmful": 1}, "'up', 'down', 'both'"),
        ({"entity": 7}, "entity must be a name"),
        ({"role": "probe", "caller": "a"}, "only a call has a caller"),
        ({"type": "cpu"}, "has no field 'type'. Choose among: entity, kind"),
        ("cpu", "write a mapping"),
    ],
)
def test_wrong_statements_are_refused_alike_in_a_file_and_in_python(tmp_path, info, message):
    (tmp_path / "c.json").write_text(json.dumps({"series": {"x": info}}))
    with pytest.raises(InputError, match=message):
        read_context(tmp_path / "c.json")
    with pytest.raises(InputError, match=message):
        analyze(frame_of({"x": noisy(1)}), context={"series": {"x": info}})


def test_statements_survive_a_file(tmp_path):
    context = Context(series={'x{a="1"}': SeriesInfo("db", "latency", "", "both", "call", "web")})
    write_context(tmp_path / "c.json", context)
    assert read_context(tmp_path / "c.json") == context


def test_a_users_context_holds_over_a_connectors_and_loses_none_of_it():
    found = Context((("a", "b"),), series={'x{a="1"}': SeriesInfo("db", "cpu", role="call", caller="a")})
    given = Context((("b", "c"),), series={"x": SeriesInfo(kind="memory", role="own")})
    both = given.over(found)
    assert both.calls == (("a", "b"), ("b", "c"))
    assert both.series['x{a="1"}'] == SeriesInfo("db", "memory", role="own")


@pytest.mark.parametrize("target", ['latency{service="web"}', 'latency{job="j",service="web"}'])
def test_the_target_may_be_a_service_with_several_replicas(target):
    pods = {f'latency{{job="j",pod="web-{n}",service="web"}}': noisy(0.1 * n, 4, n) for n in (1, 3)}
    report = analyze(
        frame_of(pods | {'latency{service="db"}': noisy(0.05, 9)}), target, topology=[("web", "db")]
    )
    assert (report.causes[0].entity, report.causes[0].path[-1]) == ("db", report.target)
    assert report.charts[report.target].entity == "web"
    assert report.target in [one.series for one in report.evidence]
