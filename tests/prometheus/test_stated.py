"""Users say what their own series are."""

import re
from pathlib import Path

import pytest
import yaml
from pydantic import ValidationError

from connectors.context import SeriesInfo
from connectors.errors import InputError
from lab import servers
from tests.prometheus.tools import END, History, source

HISTORY = History()
HISTORY.has("wobble", job="web", to="ledger")
HISTORY.has("haproxy_backend_current_queue", job="lb", proxy="web")
HISTORY.has("jobs_waiting_oldest_seconds", job="worker")
HISTORY.has("deployed_info", job="worker", tag="v1")


@pytest.fixture(scope="module")
def server(start):
    return start(servers.prometheus, history=HISTORY)


@pytest.mark.parametrize(
    ("stated", "info"),
    [
        ({}, SeriesInfo("web", role="own")),
        (
            {"kind": "latency", "unit": "milliseconds", "harmful": "up"},
            SeriesInfo("web", "latency", "milliseconds", "up", "own"),
        ),
        ({"percentile": True}, SeriesInfo("web", role="own", percentile=True)),
        ({"query": "quantile_over_time(0.9, wobble[1m])"}, SeriesInfo("web", role="own", percentile=True)),
        (
            {"query": "quantile_over_time(0.9, wobble[1m])", "percentile": False},
            SeriesInfo("web", role="own", percentile=False),
        ),
        ({"entity": "shop/$to"}, SeriesInfo("shop/ledger", role="own")),
        ({"entity": "$absent"}, SeriesInfo("web", role="own")),
        ({"entity": "$to", "role": "call"}, SeriesInfo("ledger", role="call", caller="web")),
        ({"caller": "lb"}, SeriesInfo("web", role="call", caller="lb")),
        ({"entity": "$to", "role": "probe"}, SeriesInfo("ledger", role="probe")),
    ],
)
def test_a_query_states_what_it_is(server, stated, info):
    context = (
        source(server, exclude=["*"], queries={"x": {"query": "wobble", **stated}})
        .fetch(END, END, 15)
        .context
    )

    assert list(context.series.values()) == [info]
    assert context.calls == (((info.caller, info.entity),) if info.caller else ())


def test_a_wrong_statement_is_refused_with_the_choices(server, tmp_path):
    (tmp_path / "mine.yaml").write_text("mine: {signals: {x: {query: wobble, kind: slowness}}}")

    with pytest.raises(InputError, match=r"mine\.signals\.x\.kind.*'latency'"):
        source(server, profiles=[tmp_path / "mine.yaml"])
    with pytest.raises(ValidationError, match="only a call has a caller"):
        source(server, queries={"x": {"query": "wobble", "role": "probe", "caller": "lb"}})


def test_a_profile_named_for_a_proxy_is_the_users_alone(server, tmp_path):
    queue = "sum by($by)(last_over_time(haproxy_backend_current_queue[$recent]))"
    profile = {"haproxy": {"labels": {"service": ["proxy"]}, "signals": {"queue_length": queue}}}
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(profile))

    series = source(server, profiles=[tmp_path / "mine.yaml"]).fetch(END, END, 15).context.series

    assert series['queue_length{service="web"}'] == SeriesInfo("web", "saturation", "", "up", "own")


def test_the_profile_in_the_manual_works(server, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/reference/profiles.md").read_text(encoding="utf-8")
    (tmp_path / "mine.yaml").write_text(re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)[-1])

    context = source(server, profiles=[tmp_path / "mine.yaml"]).fetch(END, END, 15).context

    assert context.series['oldest_job{service="worker"}'] == SeriesInfo(
        "worker", "saturation", "seconds", "up", "own"
    )
    assert context.gaps == ()
