"""A real fault, a real rule, a real Alertmanager and the daemon: the API must name the faulty service."""

import time
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
import requests

import rca_agent
from connectors.names import parse_series
from lab.daemon import daemon
from lab.demo.shop import FRONT, open_shop
from lab.process import free_address, wait_for

TRIALS = [("var-lingam", "slow", "ledger"), ("pc", "cpu", "payments")]
QUIET_ROWS = 130
PATIENCE = 600  # seconds; only a failing run or a very busy machine needs them


def get(server, path):
    answer = requests.get(f"{server.url}/api/v1/{path}", timeout=30)
    return answer.json() if answer.ok else {}


@pytest.fixture(scope="module")
def labs(tmp_path_factory):
    """One lab for each method, all started at once so that they gather their quiet history together."""
    with ExitStack() as running:
        labs = {}
        for method, _, _ in TRIALS:
            folder, address = tmp_path_factory.mktemp(method), free_address()
            # A limit that a busy machine alone does not reach. Its load from other tests is left unseen.
            shop = running.enter_context(
                open_shop(folder, f"http://{address}/api/v1/alerts", slow_seconds=0.25, with_node=False)
            )
            config = {
                "analysis": {"method": method},
                "daemon": {"step": "1s", "refresh_interval": "5s", "relearn_interval": "5s"},
            }
            agent = daemon(folder, prometheus=shop.prometheus.url, address=address, config=config)
            labs[method] = shop, running.enter_context(agent)
        for method in labs:  # the daemon learns at the lowest priority, where compiling could take minutes
            rca_agent.discover(pd.DataFrame(np.random.default_rng(0).random((99, 3)).cumsum(1)), method)
        yield labs


@pytest.mark.parametrize(("method", "fault", "service"), TRIALS)
def test_the_faulty_service_is_named_first_over_the_scheduled_graph(labs, method, fault, service):
    shop, agent = labs[method]
    wait_for(lambda: get(agent, "graph").get("rows", 0) >= QUIET_ROWS, "a scheduled graph", PATIENCE)
    assert get(agent, "incidents")["incidents"] == []
    began = time.time()

    with shop.fault(fault, service):
        [incident] = wait_for(
            lambda: [each for each in get(agent, "incidents")["incidents"] if each["report"]],
            "a report",
            PATIENCE,
        )

    report = incident["report"]
    assert incident["alerts"][0]["labels"] == {"alertname": "FrontendSlow", "job": FRONT}
    assert report["verdict"] == "cause_found"
    first = report["causes"][0]
    assert first["entity"] == service
    assert pd.Timestamp(report["onset"]).timestamp() == pytest.approx(began, abs=15)
    assert first["path"][-1] == report["target"]
    assert FRONT in parse_series(report["target"])[1].values()
    assert (report["graph"]["source"], report["graph"]["method"]) == ("given", method)
    assert report["graph"]["known_edges"] == 0
    assert "learned" in [link["basis"] for link in first["links"]]
