"""`python -m tests.logs.live_stack FOLDER`: the shop leaks its connections, and OpenSearch has its log.

It is a program because a stack needs namespaces of its own. It leaves `live.json`.
"""

import json
import sys
import time
from pathlib import Path

import requests

from lab.daemon import daemon
from lab.opensearch import opensearch, shipping
from lab.process import free_address, wait_for
from lab.rig import sandbox
from lab.rig.monitoring import Monitoring
from lab.rig.site import LOGS, Site
from lab.stacks import classic

HISTORY_SECONDS = 55  # the last 30 s before the onset do not count as quiet


def report_with_log_patterns(agent):
    for incident in requests.get(f"{agent.url}/api/v1/incidents", timeout=60).json()["incidents"]:
        details = (incident["report"] or {}).get("details") or {}
        if any(logs["comparison"]["patterns"] for logs in details.get("logs", ())):
            return incident["report"]
    return None


def main(folder):
    sandbox.enter()
    with Site(logs=True) as site:
        stack, address = classic.build(site, seed=0), free_address()
        monitoring = Monitoring(site, stack.rules, stack.probe, f"http://{address}/api/v1/alerts")
        quiet_until = time.time() + HISTORY_SECONDS
        store = site.enter_context(opensearch())
        site.enter_context(shipping(store, "shop", LOGS.glob("shop-*.log")))
        config = {"logs": {"type": "opensearch", "url": store.url, "timeout": 60}}
        agent = daemon(folder, prometheus=monitoring.prometheus.url, address=address, config=config)
        site.enter_context(agent)
        time.sleep(max(quiet_until - time.time(), 0))
        [leak] = (fault for fault in stack.faults if fault.kind == "pool_leak")
        began = time.time()
        with leak.happen(1):
            report = wait_for(lambda: report_with_log_patterns(agent), "log patterns in an incident", 240)
        log = "".join(file.read_text() for file in LOGS.glob("shop-*.log"))
    (folder / "live.json").write_text(json.dumps({"began": began, "report": report, "log": log}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
