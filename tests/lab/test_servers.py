import time

import pytest
import requests

from lab import servers
from lab.process import wait_for
from lab.programs import MissingProgram, find

START = int(time.time()) - 600
HISTORY = {'queue_length{job="mail"}': [(START, 1), (START + 15, float("nan")), (START + 30, 3)]}


def query(server, expression):
    answer = requests.get(f"{server.url}/api/v1/query", {"query": expression}, timeout=30).json()
    return answer["data"]["result"]


def samples(server):
    return [(at, float(value)) for row in query(server, "queue_length[1h]") for at, value in row["values"]]


def test_prometheus_serves_its_history_again_after_a_restart(start):
    prometheus = start(servers.prometheus, history=HISTORY)
    prometheus.stop()
    with pytest.raises(requests.ConnectionError):
        samples(prometheus)
    prometheus.start()
    assert samples(prometheus) == [(START, 1), (START + 30, 3)]


def test_victoria_metrics_serves_imported_history(start):
    victoria = start(servers.victoria_metrics, flags=["-search.disableCache"])
    servers.import_history(victoria, HISTORY)
    assert wait_for(lambda: samples(victoria), "the import") == [(START, 1), (START + 30, 3)]


def test_a_rule_on_a_scraped_target_reaches_alertmanager(start, node_exporter):
    alertmanager = start(servers.alertmanager)
    rule = {"alert": "Running", "expr": "node_boot_time_seconds > 0"}
    start(
        servers.prometheus,
        scrape={"node": node_exporter.address},
        rules=[rule],
        alertmanager=alertmanager.address,
    )
    alerts = wait_for(
        lambda: requests.get(f"{alertmanager.url}/api/v2/alerts", timeout=30).json(), "an alert"
    )
    assert alerts[0]["labels"] == {"alertname": "Running", "job": "node", "instance": node_exporter.address}


def test_a_missing_program_is_named():
    with pytest.raises(MissingProgram, match="no-such-server"):
        find("no-such-server")
