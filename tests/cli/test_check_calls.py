"""`rca-agent check` tells when few calls are known, drafts a topology, and names what it does not read."""

import json
import time

import pytest
import yaml
from typer.testing import CliRunner

from lab import servers, standin
from rca_agent.cli import app
from rca_agent.config.topology import TopologySettings
from tests.prometheus.tools import History
from tests.traces.stores import Span, Tempo, Trace

SERVICES = ["web", "carts", "carts-db", "redis", "no", "007", "büro"]


@pytest.fixture(scope="module")
def server(start):
    history = History()
    for job in (*SERVICES, "prometheus", "jane.doe@example.com"):
        history.has("up", job=job, instance=f"{job}:80")
        history.has("work_total", job=job, instance=f"{job}:80")
    web = {"job": "web", "instance": "web:80"}
    history.timer("upstream_request_duration_seconds", upstream="carts", **web)
    history.has("upstream_request_duration_seconds_bucket", le="+Inf", **web)
    for metric in ("cached_keys", "resolver_servfail", "work_created", "go_mallocs_total", "shelf_count"):
        history.has(metric, **web)
    for metric in ("redis_up", "redis_connected_clients", "redis_mem_clients_slaves"):
        history.has(metric, job="redis", instance="redis:80")
    history.timer("go_pause_seconds", **web)
    return start(servers.prometheus, history=history)


@pytest.fixture
def check(server, tmp_path):
    def run(*flags, source=None, **settings):
        config = tmp_path / "config.yaml"
        config.write_text(yaml.safe_dump({"sources": [{"url": server.url, **(source or {})}], **settings}))
        return CliRunner().invoke(app, ["check", "--config", str(config), *map(str, flags)])

    return run


def test_few_calls_are_told_first(check):
    lines = check().stdout.splitlines()

    assert lines[1].startswith("  - Few calls are known: 1 call, and none for 6 of 8 services.")
    assert "--draft-topology" in " ".join(lines[1:4])


def test_the_draft_loads_with_the_known_calls_and_no_guess(check, tmp_path):
    check("--draft-topology", path := tmp_path / "topology.yaml")
    text = path.read_text(encoding="utf-8")

    assert TopologySettings().loaded(path).declared.calls == (("web", "carts"),)
    assert set(yaml.safe_load(text)["calls"]) == set(SERVICES)
    assert '"redis": []  # a cache with no known caller' in text
    assert '"carts": []  # by the name, perhaps ["carts-db"]' in text
    assert "jane" not in text
    assert check("--draft-topology", "-").stdout == text


def test_a_corrected_draft_ends_the_warning(check, tmp_path):
    text = check("--draft-topology", "-").stdout.replace('"carts": []', '"carts": [carts-db, redis, büro]')
    (path := tmp_path / "topology.yaml").write_text(text.replace('"no": []', '"no": ["007"]'), "utf-8")

    said = check(topology={"files": [str(path)]}).stdout

    assert "carts → redis" in " ".join(said.split())
    assert "Few calls" not in said
    assert "no entity matches" not in said


def test_calls_in_traces_count(check):
    callees = [Span(name, "GET", 1, 5) for name in ("carts-db", "redis", "no", "007")]
    with standin.serve(Tempo([Trace(time.time() - 60, Span("carts", "GET", 0, 9, callees))])) as url:
        found = json.loads(check("--format", "json", traces={"type": "tempo", "url": url}).stdout)

    assert ["carts", "redis"] in found["coverage"]["known"]
    assert not found["coverage"]["few"]


@pytest.mark.parametrize("name", ["mine.yaml", "link.yaml", "new.csv", "nowhere/new.yaml", "out.yaml"])
def test_a_draft_replaces_nothing_and_goes_only_where_it_can_be_loaded(check, tmp_path, name):
    (mine := tmp_path / "mine.yaml").write_text("calls: {a: b}")
    (tmp_path / "link.yaml").symlink_to(tmp_path / "elsewhere.yaml")

    result = check("--draft-topology", tmp_path / name, "--output", tmp_path / "out.yaml")

    assert "--draft-topology" in str(result.exception)
    assert mine.read_text() == "calls: {a: b}"
    assert {each.name for each in tmp_path.iterdir()} == {"mine.yaml", "link.yaml", "config.yaml"}


def test_every_metric_that_is_not_read_is_named(check):
    [source] = json.loads(check("--format", "json").stdout)["sources"]

    assert source["unread"] == ["resolver_servfail", "cached_keys", "shelf_count"]
    assert source["passed_over"] == ["go_mallocs_total", "go_pause_seconds", "redis_mem_clients_slaves"]
    assert "3 metrics of applications (resolver_servfail" in " ".join(check().stdout.split())
    assert all(
        "the second look searches" in " ".join(check(*more).stdout.split()) for more in ([], ["--all"])
    )
    assert all(name in check("--all").stdout for name in ("shelf_count", "go_pause_seconds"))


def test_a_query_takes_a_metric_off_that_list_and_an_exclusion_puts_one_on_it(check):
    settings = {"queries": {"failures": "rate(resolver_servfail[1m])"}, "exclude": ["work_total"]}

    [source] = json.loads(check("--format", "json", source=settings).stdout)["sources"]

    assert source["unread"] == ["cached_keys", "shelf_count", "work_total"]
