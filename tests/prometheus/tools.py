import time

from connectors.prometheus.settings import PrometheusSettings
from connectors.sources import connect

END = int(time.time()) // 60 * 60 - 60


def source(server, **settings):
    return connect([PrometheusSettings(url=server.url, **settings)])


def gauge(value, rows=40, step=15, end=END):
    """Samples up to `end`. `value` may be a function of the row; None leaves the sample out."""
    values = [value(row) if callable(value) else value for row in range(rows)]
    return [(end - (rows - 1 - row) * step, each) for row, each in enumerate(values) if each is not None]


def counter(per_second, rows=40, step=15, end=END):
    return gauge(lambda row: 1000 + per_second * step * row, rows, step, end)


def last_values(batch):
    return batch.frame.iloc[-1].round(6).dropna().to_dict()
