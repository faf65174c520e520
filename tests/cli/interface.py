"""Every name that a program can rely on: options, routes, JSON fields and the daemon's metrics.

It works with any version of rca-agent. first_release/interface.txt is its output in a checkout of 0d3283e.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import requests
import typer.main
from typer.testing import CliRunner

from lab.process import free_address, wait_for
from rca_agent.cli import app
from rca_agent.demo import RECORDING

ALERTS = {"alerts": [{"labels": {"alertname": "Slow", "namespace": "shop"}, "fingerprint": "abc"}]}
REQUESTS = [
    ("POST", "/api/v1/incidents/1/feedback", {"cause": "payments"}),
    ("GET", "/api/v1/incidents?status=open&q=job=frontend&cause=payments&limit=5&before=9", None),
    ("GET", "/api/v1/incidents/1", None),
    ("GET", "/api/v1/incidents/1?revision=1", None),
    ("GET", "/api/v1/incidents/99", None),
    ("GET", "/api/v1/cases", None),
    ("POST", "/api/v1/analyze", {}),
    ("GET", "/api/v1/series?q=latency", None),
    ("GET", "/api/v1/graph", None),
    ("GET", "/api/v1/status", None),
    ("POST", "/api/v1/alerts", ALERTS),
    ("PUT", "/api/v1/alerts", ALERTS),
    ("GET", "/alerts/abc", None),
    ("GET", "/alerts?alertname=FrontendSlow", None),
    ("GET", "/-/healthy", None),
    ("GET", "/-/ready", None),
]
COMMANDS = [
    "analyze RECORDING",
    "graph RECORDING --method pc --diagnose",
    "incidents --url URL --status open --search frontend",
    "incidents 1 --url URL --confirm payments",
    "evaluate RECORDING",
]
KEYED_BY_NAME = {
    "charts",
    "labels",
    "annotations",
    "spread",
    "noise",
    "set_aside",
    "duplicates",
    "faults",
    "suites",
}


def fields(value, path):
    if isinstance(value, dict):
        for key, inner in value.items():
            name = f"{path}.{'*' if path.rpartition('.')[2] in KEYED_BY_NAME else key}"
            yield name
            yield from fields(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from fields(inner, f"{path}[]")


@contextmanager
def demo_daemon():
    address = free_address()
    command = [sys.executable, "-m", "rca_agent", "demo", "--serve", "--listen", address]
    with (
        tempfile.NamedTemporaryFile() as page,
        subprocess.Popen([*command, "--html", page.name, "--output", os.devnull]) as process,
    ):
        try:
            wait_for(lambda: requests.get(f"http://{address}/-/ready").ok, "the demo", 240)
            yield f"http://{address}"
        finally:
            process.terminate()


def names():
    for name, command in typer.main.get_command(app).commands.items():
        options = (
            one for parameter in command.params for one in (*parameter.opts, *parameter.secondary_opts)
        )
        yield from (f"{name} {option}" for option in options if option.startswith("-"))
    with demo_daemon() as url:
        for method, path, body in REQUESTS:
            answer = requests.request(method, url + path, json=body, allow_redirects=False)
            kind = answer.headers.get("Content-Type", "")
            yield f"{method} {path} gives {answer.status_code} {kind}".strip()
            yield from fields(answer.json(), f"{method} {path} ") if "json" in kind else ()
        lines = requests.get(f"{url}/metrics").text.splitlines()
        yield from (line.removeprefix("# TYPE ") for line in lines if line.startswith("# TYPE rca"))
        for command in COMMANDS:
            arguments = [
                {"URL": url, "RECORDING": str(RECORDING)}.get(word, word) for word in command.split()
            ]
            done = CliRunner().invoke(app, [*arguments, "--format", "json"], catch_exceptions=False)
            yield from fields(json.loads(done.stdout), f"{command} ")


if __name__ == "__main__":
    print(*sorted(set(names())), sep="\n")
