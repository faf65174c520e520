"""Follows the tutorials as written, and then runs the other pages against the first tutorial's servers.

Only addresses are changed, to free ports.
"""

import contextlib
import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from lab.process import Server, free_address, wait_for
from lab.programs import find
from rca_agent.config import load_config
from tests.manual.pages import CAUSAL_GRAPH, FIRST_INCIDENT, PAGES, ROOT, blocks, read

PATIENCE = 600  # seconds; only a failing run or a very busy machine needs them


class Reader:
    """Runs blocks in a folder, as someone would who pastes them. `addresses` maps ports to HOST:PORT."""

    def __init__(self, folder, addresses):
        self.folder, self.addresses, self.names = folder, addresses, {}
        self.environment = os.environ | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PYTHONPATH": str(ROOT),
            "CURL_HOME": str(folder),
            "RCA_AGENT_URL": f"http://{addresses.get('8790')}",
        }
        (folder / ".curlrc").write_text("fail\n")  # an HTTP error fails the block

    def run(self, block):
        """Returns what the block prints."""
        code = re.sub(r"(?:localhost|127\.0\.0\.1):(\d+)", lambda found: self.addresses[found[1]], block.code)
        if block.language == "sh":
            return self._shell(code)
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()) as printed:
            if block.language == "python":
                exec(code, self.names)
            else:
                Path(block.title or "config.yaml").write_text(code, "utf-8")
                if not block.title:
                    load_config(Path("config.yaml"))
        return printed.getvalue()

    def follow(self, page):
        for block in blocks(page):
            if block.runs:
                printed = self.run(block)
                assert not block.missing_from(printed), printed

    def server(self, command, address):
        shell = ["bash", "-c", f"exec {command}"]
        return Server(shell, address, "/-/ready", self.folder / "server.log", self.environment, self.folder)

    def _shell(self, code):
        *first, last = code.splitlines()
        serves = re.match(r"rca-agent (serve|demo --serve)", last)
        if "amtool" in code:
            code = code.replace("amtool", find("amtool"))
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", "\n".join(first) if serves else code],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"
        if serves:
            with self.server(f"{last} --listen {(address := free_address())}", address):
                pass
        return done.stdout


@pytest.fixture(scope="module")
def metrics_csv(tmp_path_factory):
    reader = Reader(tmp_path_factory.mktemp("causal-graph"), {})
    reader.run(blocks(CAUSAL_GRAPH)[0])
    return reader.folder / "metrics.csv"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The first tutorial's servers, once it has been followed to its end."""
    find("prometheus"), find("alertmanager")
    addresses = {port: free_address() for port in ("8790", "8791", "8792", "8793")}
    reader = Reader(tmp_path_factory.mktemp("first-incident"), addresses)
    start, check, inject, answer, query, confirm, repair, listing = (
        block for block in blocks(FIRST_INCIDENT) if block.runs
    )
    ports = " ".join(address.partition(":")[2] for address in addresses.values())

    with reader.server(f"{start.code.strip()} --ports {ports}", addresses["8790"]) as first_terminal:

        def wait_until_it_says(words):
            assert f"`{words}`" in read(FIRST_INCIDENT)
            wait_for(lambda: words in first_terminal.log.read_text(), words, PATIENCE)

        def incident():
            return requests.get(f"{first_terminal.url}/api/v1/incidents/1", timeout=30).json()

        def run(block):
            printed = reader.run(block)
            assert not block.missing_from(printed, figures_vary=True), printed

        wait_until_it_says("Recording")
        run(check)
        wait_until_it_says("Ready. Now break the shop.")
        assert not start.missing_from(first_terminal.log.read_text())
        run(inject)
        wait_until_it_says("FIRING: FrontendSlow")
        wait_for(
            lambda: (incident().get("report") or {}).get("verdict") == "cause_found", "a cause", PATIENCE
        )
        # The hedges, the figures and the path differ from run to run. The cause and the diagnosis must not.
        printed = reader.run(answer)
        for expected in (r"(?m)^ledger is (\w+ )?short of CPU", "What to check", "From cause to alert"):
            assert re.search(expected, printed) and re.search(expected, answer.output), printed
        for block in (query, confirm, repair):
            run(block)
        wait_until_it_says("RESOLVED: FrontendSlow")
        wait_for(lambda: incident()["status"] == "resolved", "the incident's end", PATIENCE)
        run(listing)
        yield addresses
    assert first_terminal.process.returncode == 0


def test_the_causal_graph_tutorial(tmp_path):
    assert all(block.output for block in blocks(CAUSAL_GRAPH)[1:])
    Reader(tmp_path, {}).follow(CAUSAL_GRAPH)


def test_the_first_incident_tutorial(shop):
    incident = requests.get(f"http://{shop['8790']}/api/v1/incidents/1", timeout=30).json()
    assert (incident["confirmed_cause"], incident["confirmed_kind"]) == ("ledger", "cpu")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "tutorials" not in page and any(block.runs for block in blocks(page))],
)
def test_the_examples_of(page, shop, metrics_csv, tmp_path):
    (tmp_path / "metrics.csv").symlink_to(metrics_csv)
    (tmp_path / "rca_agent").symlink_to(ROOT / "rca_agent")
    (tmp_path / "slack-token").write_text("xoxb-example")

    Reader(tmp_path, {"8790": shop["8790"], "9090": shop["8791"]}).follow(page)


def test_the_chart_renders_with_the_options_in_the_manual():
    page = "docs/how-to/kubernetes.md"
    install = shlex.split(blocks(page)[0].code.partition("helm install")[2].replace("\\\n", ""))
    options = shlex.split(" ".join(re.findall(r"`(--set[^`]*)`", read(page))))

    rendered = subprocess.check_output([find("helm"), "template", *install, *options], cwd=ROOT, text=True)

    assert "REGISTRY/rca-agent:0.1.0" in rendered
    for kind in ("ClusterRole", "ServiceMonitor", "PrometheusRule", "NetworkPolicy"):
        assert f"kind: {kind}\n" in rendered
