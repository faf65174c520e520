"""Reading from a real Prometheus, beside prometheus-api-client's own way to a frame."""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, main, peak_megabytes, seconds

STEP = 15
PEER = "custom_query_range + MetricRangeDataFrame"
SERIES_PER_SHOP = 202


def connector(url, **settings):
    from connectors.prometheus.connector import Prometheus
    from connectors.prometheus.settings import PrometheusSettings

    return Prometheus(PrometheusSettings(url=url, **settings))


def ours(url, start, end):
    """A new connector each time, so that discovery and naming are counted."""
    return connector(url, queries={"load": "load"}).fetch(start, end, STEP).frame


def theirs(url, start, end):
    from datetime import UTC, datetime

    from prometheus_api_client import MetricRangeDataFrame, PrometheusConnect

    between = (datetime.fromtimestamp(moment, UTC) for moment in (start, end))
    data = PrometheusConnect(url).custom_query_range("load", *between, step=str(STEP))
    return MetricRangeDataFrame(data).pivot(columns="pod", values="value")


def run(quick: bool) -> Iterator[Row]:
    """Fetch a window into a frame, and refresh it."""
    from lab.programs import MissingProgram

    try:
        yield from _window(200 if quick else 2000, 720, judged=not quick)
        for series in (400,) if quick else (2000, 20_000):
            yield _refresh(series)
    except MissingProgram as missing:
        yield Row("Read from Prometheus", None, note=str(missing))


def _window(series, points, judged):
    import numpy as np

    from lab import servers

    end = int(time.time()) // STEP * STEP - 60
    start = end - (points - 1) * STEP
    values = np.random.default_rng(0).random((series, points))
    history = {
        f'load{{namespace="shop",pod="app{n // 4}-{n % 4}"}}': zip(
            range(start, end + 1, STEP), row, strict=True
        )
        for n, row in enumerate(values)
    }
    with tempfile.TemporaryDirectory() as folder, servers.prometheus(Path(folder), history=history) as server:
        arguments, task = (server.url, start, end), f"Fetch {series:,} series x {points} points"
        command = [sys.executable, "-m", "benchmarks.prometheus"]
        own, peer = (peak_megabytes([*command, way, *map(str, arguments)]) for way in ("ours", "theirs"))
        yield Row(
            f"{task}, peak memory", own, "MB", PEER, peer, "a quarter", own <= peer / 4 if judged else None
        )
        for fetch in (ours, theirs):
            if not np.array_equal(np.sort(fetch(*arguments), axis=None), np.sort(values, axis=None)):
                raise AssertionError(f"{fetch.__name__}: the frame does not hold the stored values")
        own, peer = (seconds(lambda way=way: way(*arguments), warm_up=False) for way in (ours, theirs))
        yield Row(task, own, "s", PEER, peer, "8x", own <= peer / 8 if judged else None)

        source, sizes = connector(server.url, queries={"load": "load"}), []
        for stretch in ((start, end - STEP), (end, end)):
            before = source.session.received_bytes
            source.fetch(*stretch, STEP)
            sizes.append((source.session.received_bytes - before) / 1e6)
        yield Row("Transfer for one new point of each", sizes[1], "MB", "the whole window", sizes[0])


def _refresh(series):
    from lab import servers
    from lab.cluster import Shop

    end, history = int(time.time()) // STEP * STEP - 60, {}
    for n in range(round(series / SERIES_PER_SHOP)):
        history |= Shop(end, rows=50, seed=n, namespace=f"shop-{n}").history
    with tempfile.TemporaryDirectory() as folder, servers.prometheus(Path(folder), history=history) as server:
        source = connector(server.url)
        columns = source.fetch(end - 2 * STEP, end, STEP).frame.shape[1]
        took = seconds(lambda: source.fetch(end - 2 * STEP, end, STEP), repeats=5)
    note = f"cAdvisor, kube-state-metrics, node_exporter and Istio; {len(history):,} raw series"
    return Row(f"Refresh {columns:,} series of a cluster", took, note=note)


if __name__ == "__main__":
    if way := {"ours": ours, "theirs": theirs}.get(sys.argv[1] if sys.argv[1:] else ""):
        way(sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))  # alone in a process, for its peak memory
    else:
        main(run)
