"""Every built-in query, on real servers, against values worked out by hand."""

import pytest

from connectors.prometheus.api.client import Client
from connectors.prometheus.discovery.planner import Planner
from connectors.prometheus.profiles.loading import load_profiles
from connectors.prometheus.profiles.templates import first_metric
from connectors.prometheus.settings import PrometheusSettings
from tests.prometheus.samples import exporters, limits, others, services  # noqa: F401  (they fill the sheet)
from tests.prometheus.samples.sheet import EXPECTED, HISTORY
from tests.prometheus.tools import END, gauge, last_values, source


@pytest.fixture(scope="module")
def server(backfilled):
    return backfilled(HISTORY)


@pytest.mark.parametrize("step", [15, 60])
def test_every_signal_has_its_value_and_nothing_else_is_read(server, step):
    batch = source(server).fetch(END - 60, END, step)

    expected = {name: value for signals in EXPECTED.values() for name, value in signals.items()}
    assert last_values(batch) == expected
    assert batch.context.gaps == batch.context.changes == ()


def test_no_built_in_signal_is_left_untested():
    profiles = load_profiles([])
    del profiles["jvm-native"]  # a native histogram cannot be backfilled, so test_traps.py has it
    for name, profile in profiles.items():
        tested = {series.partition("{")[0] for series in EXPECTED.get(name, ())}
        ratios = [f"{profile.requests.prefix}error_ratio"] if profile.requests else []
        assert tested >= {*profile.signals, *ratios}, name
        metrics = {first_metric(query) for each in profile.signals.values() for query in each.alternatives}
        assert metrics <= {series.partition("{")[0] for series in HISTORY}, name


def test_every_series_of_a_built_in_profile_says_what_it_is(server):
    batch = source(server).fetch(END, END, 15)

    assert batch.context.series.keys() == set(batch.frame)
    for name in batch.frame.columns.difference(EXPECTED["applications"]):
        info = batch.context.series[name]
        assert None not in (info.entity, info.kind, info.unit, info.harmful, info.role), name
        assert (info.role == "call") == (info.caller is not None) == ("client=" in name), name
        if name.partition("{")[0].endswith("_used_ratio"):
            assert (info.unit, info.harmful) == ("ratio", "up"), name


def test_containers_and_processes_are_placed_on_their_machine(server):
    placement = source(server).fetch(END, END, 15).context.placement

    assert {(each.entity, each.node) for each in placement} == {
        ("blog", "vm-1"),
        ("storefront", "vm-1"),
        ("shop/carts", "n1"),
        ("cron", "box"),
    }


def test_an_origin_gives_its_series(server):
    batch = source(server).fetch(END, END, 15)
    client = Client(PrometheusSettings(url=server.url))

    for name, value in last_values(batch).items():
        answer = client.instant(batch.context.origins[name].query, END)
        assert {round(float(each.value[1]), 6) for each in answer} == {value}, name


def test_profiles_can_be_added_changed_and_excluded(server, tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text("""
        blog: {signals: {cpu_cores: "sum by($by)($rate(posts_total[$window])) * 7"}}
        process: {signals: {open_fds: null}}
        up: null
    """)
    connector = source(
        server, profiles=[file], exclude=["http", "*/login_*", "render_*", "post*", "upstream*"]
    )

    values = last_values(connector.fetch(END, END, 15))

    blog = {
        name.partition("{")[0]: value
        for name, value in values.items()
        if 'service="blog"' in name and "probe" not in name
    }
    assert blog == {"cpu_cores": 7, "memory_bytes": 2, "mail_queue_length": 2}


def test_a_metric_in_an_own_query_is_not_read_twice(server):
    connector = source(server, queries={"writes_per_second": "sum by(job)($rate(posts_total[$window]))"})

    names = {name.partition("{")[0] for name in connector.fetch(END, END, 15).frame}

    assert names & {"writes_per_second", "posts_per_second"} == {"writes_per_second"}


def test_namespaces_confine_what_is_read(server):
    names = source(server, namespaces=["l5d"]).fetch(END, END, 15).frame.columns

    assert {'requests_per_second{namespace="l5d",service="books"}', 'up{node="vm-1"}'} <= set(names)
    assert not [name for name in names if '"shop"' in name or 'service="api"' in name]


def test_only_families_that_exist_are_queried(backfilled):
    settings = PrometheusSettings(url=backfilled({'process_open_fds{job="a"}': gauge(1)}).url)

    plan = Planner(Client(settings), settings).plan(END)

    assert [signal.key for signal in plan.signals] == ["process/open_fds"]
