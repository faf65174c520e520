"""Given only a Prometheus with cAdvisor series and an alert about a namespace, name the burning workload."""

import time

import numpy as np
import pytest
import requests

from connectors.names import format_series
from lab import servers
from lab.daemon import daemon
from lab.process import wait_for

WORKLOADS = ("web", "cart", "orders", "payment", "mail", "search", "image-resizer", "auth", "stock", "queue")
PODS = [f"{name}-7d9f8b6c5d-{suffix}" for name in WORKLOADS for suffix in ("x2k4p", "q8wzn")]
SCRAPE_SECONDS = 15


def cadvisor_history(end, burning, seed):
    """25 minutes, of which one pod burns CPU for the last four. Another namespace burns more all along."""
    random = np.random.default_rng(seed)
    times = np.arange(end - 25 * 60, end + 1, SCRAPE_SECONDS)
    traffic = 1 + 0.15 * np.sin(times / 200) + random.normal(0, 0.04, len(times))
    history = {}
    for namespace, pod in [*(("shop", pod) for pod in PODS), ("batch", "encoder-0")]:
        cores = random.uniform(0.05, 0.4) * traffic * random.lognormal(0, 0.1, len(times))
        if pod == burning:
            cores[times > end - 4 * 60] += 0.9
        if namespace == "batch":
            cores += 3
        memory = random.uniform(1e8, 6e8) + random.normal(0, 5e5, len(times)).cumsum()
        scraped = times - random.uniform(0, SCRAPE_SECONDS)
        for container in ("app", ""):  # cAdvisor repeats each pod's total without a container
            labels = {"job": "kubelet", "instance": "node-1", "namespace": namespace, "pod": pod}
            labels["container"] = container
            cpu_seconds = (cores * SCRAPE_SECONDS).cumsum()
            for metric, values in [
                ("cpu_usage_seconds_total", cpu_seconds),
                ("memory_working_set_bytes", memory),
            ]:
                history[format_series(f"container_{metric}", labels)] = zip(scraped, values, strict=True)
    return history


@pytest.mark.parametrize(("age", "workload"), [(0, "payment"), (180, "image-resizer")])
def test_the_burning_pods_workload_is_first(start, age, workload):
    end, pod = int(time.time()) - age, f"{workload}-7d9f8b6c5d-q8wzn"
    prometheus = start(servers.prometheus, history=cadvisor_history(end, pod, seed=age))
    agent = start(daemon, prometheus=prometheus.url)
    alertmanager = start(servers.alertmanager, webhook=f"{agent.url}/api/v1/alerts")

    alert = {"labels": {"alertname": "SomethingIsWrong", "namespace": "shop"}}
    requests.post(f"{alertmanager.url}/api/v2/alerts", json=[alert], timeout=30).raise_for_status()

    def reports():
        incidents = requests.get(f"{agent.url}/api/v1/incidents", timeout=30).json()["incidents"]
        return [incident["report"] for incident in incidents if incident["report"]]

    [report] = wait_for(reports, "a report", 300)
    assert report["verdict"] == "cause_found"
    first = report["causes"][0]
    assert (first["entity"], first["evidence"][0]["kind"]) == (workload, "cpu")
    assert first["evidence"][0]["instance"] == pod
    # Rates reach a few rows past the last sample.
    assert age - 4 * SCRAPE_SECONDS <= report["data_age"] <= time.time() - end + 2 * SCRAPE_SECONDS
