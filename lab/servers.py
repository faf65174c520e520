"""The real monitoring servers, each set up in a folder of its own. Use them in a `with` block."""

import math
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import requests
import yaml

from lab.process import Server, free_address
from lab.programs import UNPACKED, find

# Series name, such as `up{job="a"}`, to its (Unix seconds, value) samples in ascending time.
History = Mapping[str, Iterable[tuple[float, float]]]


def prometheus(
    folder: Path,
    *,
    history: History | None = None,
    scrape: Mapping[str, str] | None = None,
    scrape_interval: str = "1s",
    rules: Sequence[Mapping[str, Any]] = (),
    alertmanager: str | None = None,
    flags: Sequence[str] = (),
    address: str | None = None,
) -> Server:
    """Set up a Prometheus.

    `scrape` maps jobs to addresses, `rules` are as in a rule file, and `alertmanager` is an address.
    """
    rule_file = write_rules(folder, rules)
    config = {
        "global": {"scrape_interval": scrape_interval, "evaluation_interval": "1s"},
        "rule_files": [rule_file.name],
        "scrape_configs": [
            {"job_name": job, "static_configs": [{"targets": [address]}]}
            for job, address in (scrape or {}).items()
        ],
    }
    if alertmanager:
        config["alerting"] = {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]}
    if history:
        backfill(folder / "data", history)
    address = address or free_address()
    command = [
        find("prometheus"),
        f"--config.file={write_yaml(folder / 'prometheus.yml', config)}",
        f"--storage.tsdb.path={folder / 'data'}",
        f"--web.listen-address={address}",
        # The first send is lost if it comes before Alertmanager is discovered.
        "--rules.alert.resend-delay=1s",
        *flags,
    ]
    return Server(command, address, "/-/ready", folder / "prometheus.log")


def backfill(data: Path, history: History) -> None:
    """Write history as blocks, for a Prometheus that has not yet run on `data`."""
    data.mkdir(parents=True, exist_ok=True)
    source = data.with_suffix(".openmetrics")
    with source.open("w", encoding="utf-8") as file:
        file.writelines(_lines(history))
        file.write("# EOF\n")
    command = [find("promtool"), "tsdb", "create-blocks-from", "openmetrics", "-q", str(source), str(data)]
    subprocess.run(command, check=True)
    source.unlink()


def alertmanager(
    folder: Path,
    *,
    webhook: str | None = None,
    config: Mapping[str, Any] | None = None,
    address: str | None = None,
) -> Server:
    """Set up an Alertmanager that follows `config`, or else sends every alert to `webhook` at once."""
    config = config or {
        "route": {"receiver": "lab", "group_by": ["alertname"], "group_wait": "0s", "group_interval": "1s"},
        "receivers": [{"name": "lab", "webhook_configs": [{"url": webhook}] if webhook else []}],
    }
    address = address or free_address()
    command = [
        find("alertmanager"),
        f"--config.file={write_yaml(folder / 'alertmanager.yml', config)}",
        f"--storage.path={folder / 'data'}",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
    ]
    directory = UNPACKED if UNPACKED.exists() else None  # where an unpacked one finds its templates
    return Server(command, address, "/-/ready", folder / "alertmanager.log", directory=directory)


def node_exporter(folder: Path) -> Server:
    collectors = ("cpu", "diskstats", "filesystem", "loadavg", "meminfo", "netdev", "netstat", "pressure")
    address = free_address()
    command = [
        find("node_exporter"),
        f"--web.listen-address={address}",
        "--collector.disable-defaults",
        *(f"--collector.{name}" for name in (*collectors, "stat", "uname", "vmstat")),
    ]
    return Server(command, address, "/", folder / "node_exporter.log")


def victoria_metrics(folder: Path, *, flags: Sequence[str] = ()) -> Server:
    address = free_address()
    command = [find("victoria-metrics"), f"-httpListenAddr={address}", f"-storageDataPath={folder / 'data'}"]
    return Server([*command, *flags], address, "/health", folder / "victoria-metrics.log")


def import_history(victoria: Server, history: History) -> None:
    """Backfill a running VictoriaMetrics."""
    body = "".join(_lines(history)).encode()
    requests.post(f"{victoria.url}/api/v1/import/prometheus", data=body, timeout=60).raise_for_status()
    requests.get(f"{victoria.url}/internal/force_flush", timeout=60).raise_for_status()


def _lines(history: History) -> Iterator[str]:
    """Format samples as lines of OpenMetrics, leaving out those that are NaN."""
    for series, samples in history.items():
        yield from (f"{series} {value} {time}\n" for time, value in samples if not math.isnan(value))


def write_rules(folder: Path, rules: Sequence[Mapping[str, Any]]) -> Path:
    return write_yaml(folder / "rules.yml", {"groups": [{"name": "lab", "rules": list(rules)}]})


def write_yaml(path: Path, content: Mapping[str, Any]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(dict(content)), encoding="utf-8")
    return path
