"""Runs Prometheus, Alertmanager, node_exporter and a blackbox probe for a stack, and keeps their output."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests
from aiohttp import web

from lab import servers
from lab.process import Server
from lab.rig.rules import Rule
from lab.rig.sandbox import MACHINE, SCRATCH, ip_of
from lab.rig.site import TARGETS, Site

SCRAPE_SECONDS = 2
VOLUMES = SCRATCH / "volumes"  # node_exporter reports the file systems that are mounted in here
_FOLDER = SCRATCH / "prometheus"
_RECEIVER = "127.0.0.1", 5001
_COLLECTORS = (
    "cpu", "filesystem", "loadavg", "meminfo", "netdev", "netstat", "pressure", "sockstat", "stat", "uname",
    "vmstat",
)  # fmt: skip
# Internals of runtimes, which would be most of a recording's size.
_DROPPED = "go_memstats_.*|go_gc_.*|erlang_vm_(allocators|msacc|dist).*|telemetry_scrape.*|.*_created"


@dataclass(frozen=True)
class Webhook:
    time: float
    body: str


class Monitoring:
    def __init__(self, site: Site, rules: Sequence[Rule], probe: str | None, also_to: str | None) -> None:
        """`probe` is a URL to probe, and `also_to` a second receiver of the alerts."""
        self.webhooks: list[Webhook] = []
        self.rule_file = servers.write_rules(_FOLDER, rules)
        site.wait(self._listen())
        urls = ["http://{}:{}/".format(*_RECEIVER), *filter(None, [also_to])]
        route = {"receiver": "all", "group_by": ["alertname"], "group_wait": "1s", "group_interval": "4s"}
        receivers = [{"name": "all", "webhook_configs": [{"url": url} for url in urls]}]
        self.alertmanager = site.enter_context(
            servers.alertmanager(SCRATCH / "alertmanager", config={"route": route, "receivers": receivers})
        )
        if site.targets:  # a cluster has node exporters of its own
            _start_node_exporter(site)
        jobs = [
            {"job_name": job, "file_sd_configs": [{"files": [f"{TARGETS}/{job}.json"]}]}
            for job in site.targets
        ]
        jobs += site.scrape_configs
        jobs += [_start_probe(site, probe)] if probe else []
        self.prometheus = _start_prometheus(site, jobs, self.rule_file, self.alertmanager)

    def alerting(self) -> bool:
        """Whether any alert fires or is about to."""
        return bool(self._call("GET", "alerts")["alerts"])

    def slowest_scrape(self, seconds: int) -> float:
        query = f'min(max_over_time(scrape_duration_seconds{{job=~"node|node-exporter"}}[{seconds}s]))'
        return float(self._call("GET", f"query?query={query}")["result"][0]["value"][1])

    def metadata(self) -> Any:
        return self._call("GET", "metadata")

    def snapshot(self) -> Path:
        """Return a folder of blocks with every sample so far."""
        return _FOLDER / "data/snapshots" / str(self._call("POST", "admin/tsdb/snapshot")["name"])

    def _call(self, method: str, path: str) -> Any:
        answer = requests.request(method, f"{self.prometheus.url}/api/v1/{path}", timeout=300)
        answer.raise_for_status()
        return answer.json()["data"]

    async def _listen(self) -> None:
        async def keep(request: web.BaseRequest) -> web.Response:
            self.webhooks.append(Webhook(time.time(), await request.text()))
            return web.Response()

        runner = web.ServerRunner(web.Server(keep))
        await runner.setup()
        await web.TCPSite(runner, *_RECEIVER).start()


def _start_node_exporter(site: Site) -> None:
    site.start(
        f"{MACHINE}:9100",
        "node_exporter",
        "--collector.disable-defaults",
        *(f"--collector.{name}" for name in _COLLECTORS),
        # Any path that does not begin with /srv/v.
        "--collector.filesystem.mount-points-exclude=^/($|[^s]|s[^r]|srv$|srv/[^v])",
    )
    site.scrape("node", [f"{MACHINE}:9100"])


def _start_probe(site: Site, url: str) -> dict[str, Any]:
    module = {"prober": "http", "timeout": "1500ms", "http": {"preferred_ip_protocol": "ip4"}}
    config = servers.write_yaml(SCRATCH / "blackbox.yml", {"modules": {"http_2xx": module}})
    listen = f"--web.listen-address={ip_of('blackbox')}:9115"
    site.start("blackbox:9115", "prometheus-blackbox-exporter", f"--config.file={config}", listen)
    return {
        "job_name": "blackbox",
        "metrics_path": "/probe",
        "params": {"module": ["http_2xx"]},
        "static_configs": [{"targets": [url]}],
        "relabel_configs": [
            {"source_labels": ["__address__"], "target_label": "__param_target"},
            {"source_labels": ["__param_target"], "target_label": "instance"},
            {"target_label": "__address__", "replacement": "blackbox:9115"},
        ],
    }


def _start_prometheus(site: Site, jobs: list[dict[str, Any]], rules: Path, alertmanager: Server) -> Server:
    drop = {"source_labels": ["__name__"], "regex": _DROPPED, "action": "drop"}
    config = {
        "global": {"scrape_interval": f"{SCRAPE_SECONDS}s", "evaluation_interval": f"{SCRAPE_SECONDS}s"},
        "rule_files": [str(rules)],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager.address]}]}]},
        "scrape_configs": [
            job | {"metric_relabel_configs": [*job.get("metric_relabel_configs", ()), drop]} for job in jobs
        ],
    }
    prometheus = site.start(
        "prometheus:9090",
        site.prometheus,
        f"--config.file={servers.write_yaml(_FOLDER / 'prometheus.yml', config)}",
        f"--storage.tsdb.path={_FOLDER / 'data'}",
        "--web.external-url=http://prometheus:9090",
        "--web.enable-admin-api",
        # A scrape that starts a little late keeps its planned time, which compresses far better.
        "--scrape.timestamp-tolerance=19ms",
    )
    prometheus.ready_path = "/-/ready"
    prometheus.wait_until_ready()
    return prometheus
