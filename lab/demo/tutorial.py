"""Runs the shop, Prometheus, Alertmanager and rca-agent for docs/tutorials/first-incident.md."""

import argparse
import signal
import socket
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import requests

from lab.daemon import daemon
from lab.demo.shop import CALLS, open_shop
from lab.process import Server, wait_for
from lab.programs import MissingProgram
from lab.unpack import provide

PORTS = {"rca-agent": 8790, "prometheus": 8791, "alertmanager": 8792, "ledger": 8793}
SLOW_SECONDS = 0.25  # a latency that a busy laptop alone does not reach
BASELINE_SECONDS = 90
LIFETIME_SECONDS = 3600


def run(addresses: dict[str, str], folder: Path) -> None:
    webhook = f"http://{addresses['rca-agent']}/api/v1/alerts"
    print("Starting the shop, Prometheus, Alertmanager and rca-agent. Ctrl-C stops them all.", flush=True)
    with (
        open_shop(folder, webhook, SLOW_SECONDS, with_node=False, addresses=addresses) as shop,
        daemon(folder, prometheus=shop.prometheus.url, address=addresses["rca-agent"]),
    ):
        wait_for(lambda: has_samples(shop.prometheus), "Prometheus's first samples")
        for name, address in addresses.items():
            print(f"  {name:<13} http://{address}")
        print(f"Recording {BASELINE_SECONDS} seconds of healthy traffic.", flush=True)
        time.sleep(BASELINE_SECONDS)
        print("Ready. Now break the shop.", flush=True)
        print_alerts(shop.alertmanager)


def has_samples(prometheus: Server) -> bool:
    """Whether every service has been scraped for a few seconds, which `rca-agent check` needs."""
    query = f"count(count by (job) (http_requests_total offset 3s)) == {len(CALLS)}"
    return bool(
        requests.get(f"{prometheus.url}/api/v1/query", {"query": query}, timeout=30).json()["data"]["result"]
    )


def print_alerts(alertmanager: Server) -> None:
    """Stands in for a pager, and returns after an hour in case the reader has walked away."""
    before: set[str] = set()
    for _ in range(LIFETIME_SECONDS):
        alerts = requests.get(f"{alertmanager.url}/api/v2/alerts", timeout=30).json()
        firing = {alert["labels"]["alertname"] for alert in alerts}
        for name in sorted(firing ^ before):
            print(f"{'FIRING' if name in firing else 'RESOLVED'}: {name}", flush=True)
        before = firing
        time.sleep(1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m lab.demo.tutorial", description=__doc__)
    parser.add_argument("--ports", type=int, nargs=len(PORTS), default=PORTS.values(), metavar=tuple(PORTS))
    ports = dict(zip(PORTS, parser.parse_args().ports, strict=True))
    for name, port in ports.items():
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except (OSError, OverflowError) as error:
            sys.exit(f"Port {port}, for {name}, cannot be used: {error}. Free it, or choose with --ports.")
    try:
        provide("prometheus")
        provide("alertmanager")
    except MissingProgram as missing:
        sys.exit(f"{missing}\nStep 1 of docs/tutorials/first-incident.md says how to download it.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory() as folder:
        run({name: f"127.0.0.1:{port}" for name, port in ports.items()}, Path(folder))


if __name__ == "__main__":
    main()
