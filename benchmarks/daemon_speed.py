"""How quickly the daemon acknowledges a storm, answers an alert, and lists what it holds."""

import http.client
import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import numpy as np
import requests

from benchmarks.daemon_rig import alert, container_history, get, post
from benchmarks.measure import Row, main, seconds
from lab import servers
from lab.daemon import daemon
from lab.process import Server, wait_for

STEP, ROWS, SENDERS = 15, 720, 16
RULE = 'sum by (namespace, pod) (rate(container_cpu_usage_seconds_total{container!=""}[1m])) > 1'


def answer(folder: Path, prometheus: str, series: int, repeats: int) -> Iterator[Row]:
    """Each alert comes a step after the last refresh, so the daemon must fetch, as it usually does."""
    started, times, right = time.perf_counter(), [], 0
    with daemon(folder, prometheus=prometheus, config={"daemon": {"refresh_interval": "1h"}}) as server:
        wait_for(lambda: get(server, "status")["series"], "the window", 600)
        filled = time.perf_counter() - started
        wait_for(lambda: get(server, "status")["graph_age"], "the graph", 600)
        status = get(server, "status")
        for number in range(repeats):
            time.sleep(STEP)
            labels = {"namespace": "shop", "pod": "shop0-5d8f7c9b6d-x2x4z", "cluster": f"c{number}"}
            sent = {**alert(time.time(), **labels), "generatorURL": f"/graph?g0.expr={quote(RULE)}"}
            started = time.perf_counter()
            (id,) = post(server, sent).json()["incidents"]
            while (incident := get(server, f"incidents/{id}"))["revision"] == 0 and not incident["error"]:
                time.sleep(0.02)
            times.append(time.perf_counter() - started)
            report = incident["report"] or {"causes": []}
            right += [cause["entity"] for cause in report["causes"][:1]] == ["shop0"] and bool(
                report["target"]
            )
            post(server, alert(time.time() - 5, time.time(), **labels))
        peak = _peak_megabytes(server)
    goal, median = 1 if series <= 2000 else 5, statistics.median(times)
    size = f"{status['series']:,} series x {status['rows']} rows"
    graph = report.get("graph", {}).get("source")
    note = f"slowest {max(times):.2f} s; {right} of {repeats} right; graph: {graph}"
    met = median < goal and right == repeats
    yield Row(f"Daemon: webhook to stored answer, {size}", median, goal=f"under {goal} s", met=met, note=note)
    yield Row(f"Daemon: start to full window, {size}", filled)
    yield Row(
        f"Daemon: learning, {size}", next(job["duration"] for job in status["jobs"] if job["name"] == "learn")
    )
    yield Row(f"Daemon: peak memory with its workers, {size}", peak, "MB")


def _peak_megabytes(server: Server) -> float | None:
    pid = server.process.pid
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    statuses = [Path(f"/proc/{each}/status") for each in (pid, *children)]
    peaks = [path.read_text().partition("VmHWM:")[2].split()[0] for path in statuses if path.exists()]
    return sum(map(int, peaks)) * 1024 / 1e6 or None


def storm(folder: Path, prometheus: str, count: int, alike: bool) -> Iterator[Row]:
    """One alert to a request, 10,000 a minute: alike ones, or each of another cluster and analysed by itself.

    Time counts from when a request was due, so a stall is charged to all that it holds up.
    """
    settings = {"relearn_interval": 0.001, "budget": {"cpus": 2}, "refresh_interval": 5}
    with daemon(folder, prometheus=prometheus, config={"daemon": settings}) as server:
        wait_for(lambda: get(server, "status")["graph_age"], "the graph", 600)
        learned, began, first = server.log.read_text().count("msg=learned"), time.time(), time.perf_counter()

        def send(sender: int) -> list[tuple[int, float]]:
            connection, results = http.client.HTTPConnection(server.address), []
            for number in range(sender, count, SENDERS):
                label = {"route" if alike else "cluster": f"c{number}"}
                body = json.dumps({"alerts": [alert(began, namespace="shop", **label)]})
                due = first + 0.1 + number * 60 / 10_000
                time.sleep(max(0, due - time.perf_counter()))
                connection.request("POST", "/api/v1/alerts", body.encode())
                response = connection.getresponse()
                response.read()
                results.append((response.status, time.perf_counter() - due))
            connection.close()
            return results

        with ThreadPoolExecutor(SENDERS) as pool:
            statuses, waits = zip(
                *(one for some in pool.map(send, range(SENDERS)) for one in some), strict=True
            )
        status, fits = get(server, "status"), server.log.read_text().count("msg=learned") - learned
        incidents, p99 = status["incidents"]["open"], float(np.quantile(waits, 0.99))
        kept = get(server, "incidents")["incidents"][0]["alert_count"] if alike else incidents
        analyses = server.log.read_text().count("msg=analysed")
        note = (
            f"{statuses.count(200):,} accepted, {kept:,} stored; median {np.median(waits) * 1000:.1f} ms; "
            f"meanwhile {fits} graphs learned and {analyses:,} analyses; incidents: {incidents:,}"
        )
        met = p99 < 0.05 and statuses.count(200) == kept == count and fits > 0
        yield Row(
            f"Daemon: p99 acknowledgement of {count:,} {'alike' if alike else 'distinct'} alerts",
            p99,
            goal="under 0.05 s",
            met=met,
            note=note,
        )
        for what, query in (("list", ""), ("search with no match", "?q=nothing")):
            url = f"{server.url}/api/v1/incidents{query}"
            took = seconds(lambda url=url: requests.get(url, timeout=60).raise_for_status())
            yield Row(
                f"Daemon: API {what}, {kept:,} alerts in {incidents:,} incidents",
                took,
                goal="under 0.5 s",
                met=took < 0.5,
            )


def run(quick: bool) -> Iterator[Row]:
    """The daemon's speed, with a real Prometheus."""
    for series in (200,) if quick else (2000, 20_000):
        with tempfile.TemporaryDirectory() as temporary:
            # The history runs on into the future, so that new samples keep coming without a scrape.
            folder, ahead = Path(temporary), 40
            end = (time.time() + series / 400) // STEP * STEP + ahead * STEP
            history = container_history(series // 2, end, ROWS + ahead, burning=ahead + 12)
            with servers.prometheus(folder / "prometheus", history=history) as prometheus:
                yield from answer(folder / "answer", prometheus.url, series, repeats=1 if quick else 5)
                for alike in (False, True) if series <= 2000 else ():
                    yield from storm(
                        folder / f"storm-{alike}", prometheus.url, 1000 if quick else 10_000, alike
                    )


if __name__ == "__main__":
    main(run)
