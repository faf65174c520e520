"""A query that is too large at any one instant is split by a label."""

import pytest

from connectors.http.errors import TooLarge
from connectors.prometheus.api.client import Client
from connectors.prometheus.api.matrix import Grid, labels_of
from connectors.prometheus.settings import PrometheusSettings
from lab import servers
from tests.prometheus.tools import END, counter, gauge, last_values, source
from tests.stores.stand_ins import Amazon, Azure, in_front_of

GRID = Grid.within(END - 15, END, 15)
JOBS = ("a", "b.c", "d", "e", "")
HISTORY = {
    f'depth{{job="{job}",shard="{n}"}}': gauge(1 + JOBS.index(job), rows=5) for job in JOBS for n in range(40)
}
HISTORY |= {
    f'http_request_duration_seconds_{part}{{job="s{n % 3}",instance="i",code="200",route="/{n}"}}': counter(
        rate, rows=8
    )
    for n in range(120)
    for part, rate in (("count", 2), ("sum", 1))
}


@pytest.fixture(scope="module")
def prometheus(start):
    return start(servers.prometheus, history=HISTORY, flags=["--query.max-samples=100"])


def totals(client):
    matrix = client.range("sum by(job)(depth)", GRID)
    return sorted(
        (labels_of(key).get("job", ""), *row) for key, row in zip(matrix.keys, matrix.values, strict=True)
    )


def test_every_series_comes_once_even_without_the_label(prometheus):
    client = Client(PrometheusSettings(url=prometheus.url))

    assert totals(client) == sorted((job, 40 * n, 40 * n) for n, job in enumerate(JOBS, 1))
    assert len(client.instant("depth", END)) == 200


def test_a_refresh_remembers_how_to_split(prometheus):
    client = Client(PrometheusSettings(url=prometheus.url))
    first, asked = totals(client), client.session.requests

    assert totals(client) == first
    assert client.session.requests - asked < asked


def test_a_large_metric_keeps_its_signals(prometheus):
    values = last_values(source(prometheus, exclude=["depth"]).fetch(END - 15, END, 15))

    assert [value for name, value in values.items() if name.startswith("latency_seconds")] == [0.5] * 3


def test_values_are_listed_with_a_valid_signature(prometheus):
    class AnyLabel(Amazon):
        def parameters(self, request):
            return {request.endpoint: request.form.keys()}

    with in_front_of(prometheus, AnyLabel()) as front:
        assert len(totals(Client(PrometheusSettings(url=front.url, **Amazon.settings)))) == len(JOBS)


def test_what_cannot_be_split_is_refused_for_its_size(prometheus):
    with pytest.raises(TooLarge, match="too many samples"):
        Client(PrometheusSettings(url=prometheus.url)).range("sum(depth)", GRID)
    with in_front_of(prometheus, Azure()) as front, pytest.raises(TooLarge):
        totals(Client(PrometheusSettings(url=front.url, **Azure.settings)))
