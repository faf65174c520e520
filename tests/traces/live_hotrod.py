"""`python -m tests.traces.live_hotrod FOLDER`: HotROD's query turns slow, beside Jaeger and the daemon.

It is a program because HotROD needs namespaces of its own. It leaves what the daemon said in `live.json`.
"""

import json
import sys
import time
from pathlib import Path

import requests

from lab import servers, tracing
from lab.daemon import daemon
from lab.process import wait_for
from lab.rig import sandbox
from lab.rig.site import Site
from lab.rig.traffic import Traffic

QUERY_SECONDS, SLOW_QUERY_SECONDS = 0.03, 0.8
QUIET_SECONDS, FAULT_SECONDS = 45, 20  # the half minute before an onset is not counted as quiet
PATIENCE = 300  # seconds; only a failing run or a very busy machine needs them


def main(folder):
    sandbox.enter()
    with Site() as site:
        tracing.start_jaeger(site)
        hotrod = tracing.start_hotrod(site, QUERY_SECONDS)
        site.enter_context(Traffic(site, 3, lambda: f"{tracing.FRONTEND_URL}/dispatch?customer=123"))
        prometheus = servers.prometheus(folder / "prometheus", scrape={"hotrod": tracing.METRICS_ADDRESS})
        config = {
            "traces": {"type": "jaeger", "url": tracing.JAEGER_URL},
            "daemon": {"step": "1s", "refresh_interval": "2s"},
        }
        site.enter_context(prometheus)
        agent = site.enter_context(daemon(folder, prometheus=prometheus.url, config=config))

        def get(path):
            answer = requests.get(f"{agent.url}/api/v1/{path}", timeout=60)
            return answer.json() if answer.ok else {}

        # The window's rows would not do as a clock, since they begin before Prometheus did.
        wait_for(lambda: get("status").get("series"), "the first rows", PATIENCE)
        time.sleep(QUIET_SECONDS)
        live = {"map": get("dependencies")}

        hotrod.stop()
        tracing.start_hotrod(site, SLOW_QUERY_SECONDS)
        time.sleep(FAULT_SECONDS)
        alert = {"labels": {"alertname": "HighLatency", "service": "frontend"}, "status": "firing"}
        requests.post(f"{agent.url}/api/v1/alerts", json={"alerts": [alert]}, timeout=60).raise_for_status()
        [incident] = get("incidents")["incidents"]

        def detailed():
            report = get(f"incidents/{incident['id']}").get("report") or {}
            return report if report.get("details") and not report["details"]["pending"] else None

        live["report"] = wait_for(detailed, "the details of an answer", PATIENCE)
        live["page"] = requests.get(f"{agent.url}/incidents/{incident['id']}", timeout=60).text
        changes = [change for one in live["report"]["details"]["traces"] for change in one["changes"]]
        links = [example["url"] for change in changes[:1] for example in change["examples"]]
        live["linked"] = [
            requests.get(url.replace("/trace/", "/api/traces/"), timeout=60).json() for url in links
        ]
    (folder / "live.json").write_text(json.dumps(live))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
