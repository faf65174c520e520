import time

from connectors.names import format_series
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


class History(dict):
    """Raw series to backfill."""

    def has(self, metric, samples=None, /, **labels):
        steady = counter(1) if metric.endswith(("_total", "_count", "_sum")) else gauge(1)
        self[format_series(metric, labels)] = steady if samples is None else samples

    def timer(self, stem, rate=10, seconds=0.1, /, **labels):
        self.has(f"{stem}_count", counter(rate), **labels)
        self.has(f"{stem}_sum", counter(rate * seconds), **labels)


def stepped(before, after, row=30):
    return gauge(lambda at: before if at < row else after)


def time_of(row):
    return END - (39 - row) * 15
