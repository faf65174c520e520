import json
import shutil
import tarfile
from dataclasses import replace
from urllib.parse import urlencode

import msgspec
import numpy as np
import pytest
import requests

from connectors.prometheus.alerts.rules import expression_of
from lab import servers
from lab.commands.replay import Format, replay
from lab.experiment import kinds
from lab.experiment.alerts import firings
from lab.experiment.recording import RECORDINGS, LabCase, Recording, read_cases
from lab.experiment.score import outcome
from lab.experiment.stretch import alerting, samples, stretch
from lab.experiment.stretch.clock import Clock
from lab.programs import find
from lab.rig.monitoring import Webhook
from lab.tsdb import chunks
from lab.tsdb.block import Series, rewrite
from rca_agent.evaluation.rankers import Answer

START, END = 1798886250, 1798886420
# As the first release wrote them. The route service is killed.
CASE = {
    "id": "other-1-1", "suite": "other", "recording": "other-1", "sealed": False, "cause": "route",
    "second_cause": None, "fault": "killed_service", "injected": ["killed_service"], "strength": 0.76,
    "harmless": None, "onset": 1798886348.512, "end": 1798886398.513, "slowest_scrape": 0.065,
    "alerts": ["TargetDown"],
}  # fmt: skip
RUN = {"stack": "other", "seed": 1, "start": START + 90, "end": END, "calls": [], "jobs": ["route"]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three minutes of hotrod-1, under the name of no stack."""
    find("prometheus")
    folder, data = tmp_path_factory.mktemp("recordings"), tmp_path_factory.mktemp("data")
    short = Recording(shutil.copytree(RECORDINGS / "hotrod-1", folder / "other-1"))
    short.unpack(data)

    def cut(series):
        kept = (series.times >= 1000 * START) & (series.times <= 1000 * END)
        return replace(series, times=series.times[kept], values=series.values[kept])

    rewrite(next(data.glob("*/index")).parent, cut)
    with tarfile.open(short.folder / "prometheus.tar.xz", "w:xz") as archive:
        archive.add(data, ".")
    (short.folder / "run.json").write_text(json.dumps(RUN))
    (folder / "cases.jsonl").write_text(json.dumps(CASE))
    return folder


def replayed(folder, capsys, **options):
    replay(source=folder, format=Format.json, **options)
    return json.loads(capsys.readouterr().out)


def test_a_recording_in_the_first_format_is_scored_though_its_stack_is_unknown(folder, capsys):
    result = replayed(folder, capsys)
    assert result["rankers"]["first alert"]["suites"]["other"]["top_1"] == 1
    assert result["kinds"]["not stated"] == dict.fromkeys(
        ["cases", "first", "last", "n_sigma_first", "n_sigma_last", "prism_first", "prism_last"], 1
    ) | {"first_kind": 0, "last_kind": 0}


def test_a_stretched_replay_finds_the_cause(folder, capsys):
    result = replayed(folder, capsys, stretch=15)
    [case] = result["cases"]
    assert (case["first_named"], case["last_named"], case["prism_last_named"]) == ("route",) * 3
    assert result["rankers"]["first alert"]["overall"]["onset_error"] < 60


def test_prometheus_gives_the_same_rates_quantiles_and_gaps_after_stretching(folder, tmp_path):
    recording, [case] = Recording(folder / "other-1"), read_cases(folder)
    longer, [moved] = stretch(recording, [case], 15, tmp_path / "stretched")
    queries = [
        "sum(rate(hotrod_frontend_http_requests_total[20s]))",
        "histogram_quantile(0.95, sum by (le) (rate(hotrod_frontend_request_latency_bucket[20s])))",
        "sum(rate(node_netstat_Tcp_InSegs[20s]))",  # an untyped counter
        "job:request_latency_seconds:p95",
        "sum(process_resident_memory_bytes)",  # which loses the killed service only by its stale marker
    ]

    def answers(recording, case, factor):
        recording.unpack(tmp_path / f"{factor}/data")
        span = {"start": case.onset - 20 * factor, "end": case.onset + 10 * factor, "step": 2 * factor}
        with servers.prometheus(
            tmp_path / str(factor), flags=["--storage.tsdb.retention.time=100y"]
        ) as server:
            for query in queries:
                asked = span | {"query": alerting.expression(query, factor)}
                reply = requests.get(f"{server.url}/api/v1/query_range", asked, timeout=30).json()
                [series] = reply["data"]["result"]
                yield [float(value) for _, value in series["values"]]

    before, after = list(answers(recording, case, 1)), list(answers(longer, moved, 15))
    assert all(len(set(values)) > 3 for values in before)
    np.testing.assert_allclose(after, before, rtol=1e-3)


def test_an_alert_keeps_its_place_in_its_fault(folder, tmp_path):
    recording, [case] = Recording(folder / "other-1"), read_cases(folder)
    longer, [moved] = stretch(recording, [case], 30, tmp_path)
    [before] = firings(recording.webhooks(), case.onset, case.end)
    [after] = firings(longer.webhooks(), moved.onset, moved.end, 30)
    for time in (lambda firing: firing.delivered, lambda firing: firing.alert.starts_at.timestamp()):
        assert time(after) - moved.onset == pytest.approx(30 * (time(before) - case.onset), abs=0.01)
    assert longer.run.end < END
    assert "for: 8m" in longer.rule_file.read_text()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('rate(a:rate10s{b=~"[1m]",c="offset 1s"}[20s])', 'rate(a:rate10s{b=~"[1m]",c="offset 1s"}[5m])'),
        ("max_over_time(a[1m30s:2s] offset 4s)", "max_over_time(a[1350s:30s] offset 1m)"),
        ('predict_linear(a{b="c",d="e"}[20s], 150) < 0', 'predict_linear(a{b="c",d="e"}[5m], 2250) < 0'),
    ],
)
def test_the_durations_in_an_alerts_link_are_stretched(before, after):
    never, link = "0001-01-01T00:00:00Z", f"http://prometheus/graph?{urlencode({'g0.expr': before})}"
    body = {"alerts": [{"startsAt": "2027-01-02T10:37:25Z", "endsAt": never, "generatorURL": link}]}
    [alert] = json.loads(alerting.webhook(Webhook(END, json.dumps(body)), Clock(15, END)).body)["alerts"]
    assert (expression_of(alert["generatorURL"]), alert["endsAt"]) == (after, never)


@pytest.mark.parametrize(
    ("metric", "value", "expected"),
    [
        ("process_start_time_seconds", END - 10, END - 86_400 - 150),
        ("process_resident_memory_bytes", END - 10, END - 10),
        ("response_time_seconds", 2, 2),
        ("redis_uptime_in_seconds", 2, 30),
        ("connections_accepted", 2, 30),
        ("pg_locks_count", 2, 2),
        ("kube_pod_container_status_restarts_total", 2, 2),
        ("kubelet_evictions", 2, 2),
        ("memcached_items_evictions_total", 2, 30),
        ("job:requests:rate20s_sum", 2, 2),
    ],
)
def test_only_what_depends_on_time_changes_its_value(metric, value, expected):
    series = Series({"__name__": metric}, np.array([1000 * END]), np.array([value], float))
    types = {"pg_locks_count": "gauge", "connections_accepted": "counter", "kubelet_evictions": "counter"}
    assert samples.stretched(series, types, Clock(15, END)).values.tolist() == [expected]


def test_a_chunk_holds_any_step_and_any_bits():
    changes = [sign * 2**bits + near for bits in (13, 16, 19, 30) for sign in (1, -1) for near in (-1, 0, 1)]
    times = np.cumsum(2**33 + np.cumsum([0, 0, 0, *changes])).tolist()
    values = [0, 2**64 - 1, 1, 0, 0, 2**63, *range(len(times) - 6)]
    assert chunks.decode(chunks.encode(tuple(times), tuple(values))) == (times, values)


def test_a_cause_is_right_with_its_namespace_too():
    case = msgspec.convert(CASE, LabCase)
    assert outcome(case, Answer(("shop/route", "frontend"))).right
    assert not outcome(case, Answer(("route/frontend", "route"))).right


def test_a_kind_is_judged_against_that_of_the_cause_that_was_named():
    one = msgspec.convert(CASE | {"kind": "down"}, LabCase)
    two = msgspec.structs.replace(one, id="two", second_cause="db", second_kind="lock")
    answers = {
        "first": {one: Answer(("db",), kind="down"), two: Answer(("db",), kind="down")},
        "last": {one: Answer(("route",), kind="down"), two: Answer(("db",), kind="lock")},
    }
    columns = {name: {c.id: outcome(c, answer) for c, answer in its.items()} for name, its in answers.items()}
    assert kinds.by_kind([one, two], columns)["all"] == {
        "cases": 2, "first": 1, "last": 2, "first_kind": 0, "last_kind": 2
    }  # fmt: skip
    assert [(row["first_kind"], row["first_kind_right"]) for row in kinds.by_case([one, two], columns)] == [
        ("down", None),
        ("down", False),
    ]
