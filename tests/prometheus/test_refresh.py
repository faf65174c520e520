"""What one fetch may reuse of the one before, and what it may not."""

import pytest

from connectors.errors import SourceError
from connectors.prometheus.api.client import Client
from connectors.prometheus.settings import PrometheusSettings
from connectors.sources import connect
from lab import servers
from tests.prometheus.tools import END, History, counter, gauge, last_values, source, time_of

HOUR = 3600
LONG_AGO = END - 2 * HOUR


@pytest.fixture(scope="module")
def server(start):
    history = History()
    history.has("process_open_fds", gauge(lambda row: row, 40), job="carts")
    history.has("process_open_fds", gauge(lambda row: 100 if row >= 30 else None), job="orders")
    history.has("process_open_fds", gauge(7, rows=300, end=LONG_AGO + HOUR + 300), job="legacy")
    old_call = counter(2, end=LONG_AGO)
    history.has("traces_service_graph_request_total", old_call, client="legacy", server="db")
    return start(servers.prometheus, history=history)


def row(connector, number):
    return connector.fetch(time_of(number), time_of(number), 15)


def test_unchanged_series_share_their_description_and_have_new_samples(server):
    connector = source(server)
    first, second = row(connector, 20), row(connector, 21)
    assert second.frame.columns is first.frame.columns and second.context is first.context
    assert [list(last_values(each).values()) for each in (first, second)] == [[20], [21]]


def test_several_sources_share_their_merged_description(server):
    connector = connect([PrometheusSettings(url=server.url, cluster=name) for name in ("eu", "us")])
    first, second = row(connector, 20), row(connector, 21)
    assert second.context.series is first.context.series and len(first.context.series) == 2


def test_a_series_that_comes_or_goes_gives_what_a_new_connector_would(server):
    connector = source(server)
    for number, columns in ((28, 1), (31, 2), (32, 2), (28, 1)):
        batch, fresh = row(connector, number), row(source(server), number)
        assert batch.frame.shape == (1, columns)
        assert batch.frame.equals(fresh.frame) and batch.context == fresh.context


def test_a_call_is_forgotten_an_hour_after_its_last_sample_though_nothing_else_changes(server):
    connector = source(server)
    moments = (LONG_AGO, LONG_AGO + HOUR - 30, LONG_AGO + HOUR - 15, LONG_AGO + HOUR + 15)
    calls = [connector.fetch(moment, moment, 15).context.calls for moment in moments]
    assert calls == [(("legacy", "db"),)] * 3 + [()]


def test_the_past_is_read_with_the_plan_of_the_present_if_its_names_cannot_be_listed(server, monkeypatch):
    connector = source(server)
    row(connector, 39)

    def refuse(*_):
        raise SourceError("too many names")

    monkeypatch.setattr(Client, "names", refuse)
    assert last_values(connector.fetch(LONG_AGO, LONG_AGO, 15))['open_fds{service="legacy"}'] == 7
