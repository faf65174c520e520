"""Open pages say what is wrong with the daemon, and stop saying it, by themselves."""

import re
import shutil
import threading
import time
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from benchmarks.daemon_rig import container_history
from connectors.prometheus.settings import PrometheusSettings
from connectors.sources import connect
from lab import servers
from rca_agent.report import words
from tests.health.test_problems import overwrite
from tests.prometheus.test_http import Proxy, is_range


def test_a_prometheus_that_stops_comes_back_empty_and_gets_no_samples(page, daemon, tmp_path, look_again):
    def refresh(after=30):
        daemon.work(after)
        look_again()

    now = daemon.clock.now = time.time() // 15 * 15 - 3600
    history = container_history(pods=3, end=now + 300, rows=120, burning=0)
    data = tmp_path / "prometheus" / "data"
    with servers.prometheus(data.parent, history=history) as prometheus:
        daemon.start(connect([PrometheusSettings(url=prometheus.url)], daemon.clock)).work()
        page.goto(f"{daemon.url}/status")
        state, sources = page.locator("#state"), page.locator("#sources")
        expect(state).to_contain_text("Working normally")

        prometheus.stop()
        refresh()
        expect(state).to_contain_text("cannot reach", ignore_case=True)
        expect(sources).to_contain_text("cannot be read")

        data.rename(tmp_path / "kept")
        prometheus.start()
        refresh()
        expect(state).to_contain_text("The source answers, but is empty")
        expect(state.locator("h1")).to_have_text("Needs attention")

        prometheus.stop()
        shutil.rmtree(data)
        (tmp_path / "kept").rename(data)
        prometheus.start()
        refresh()
        expect(state).to_contain_text("Working normally")
        expect(sources).to_contain_text("connected")

        page.goto(daemon.url)
        for _ in range(18):
            refresh(after=60)
        expect(page.locator("#health")).to_contain_text("The data is stale")


@pytest.fixture
def watching(page, daemon, tmp_path):
    """Opens the status of a daemon on twelve services, of whose samples `kept(pod, age)` are there."""
    with ExitStack() as running:

        def watch(kept=lambda pod, age: True, **settings):
            now = daemon.clock.now = time.time() // 15 * 15
            history = {
                name: [
                    (at, value)
                    for at, value in samples
                    if kept(int(re.search(r"shop(\d+)", name)[1]), now - at)
                ]
                for name, samples in container_history(pods=12, end=now + 300, rows=140, burning=0).items()
            }
            prometheus = running.enter_context(servers.prometheus(tmp_path / "prometheus", history=history))
            proxy = running.enter_context(Proxy(prometheus.url))
            threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
            running.callback(proxy.shutdown)
            running.callback(proxy.released.set)
            daemon.start(connect([PrometheusSettings(url=proxy.url, **settings)], daemon.clock)).work()
            page.goto(f"{daemon.url}/status")
            return proxy

        yield watch


def test_a_past_gap_is_told_with_its_times(page, daemon, watching):
    watching(kept=lambda pod, age: not 360 < age < 480)
    expect(page.locator("h1")).to_have_text("Working normally")
    [gap] = daemon.service.window.batch.context.gaps
    assert daemon.clock.now - 480 < gap.start <= gap.end <= daemon.clock.now - 360
    said = f"Data could not be read from {words.clock(gap.start)} to {words.clock(gap.end)} UTC"
    expect(page.locator("#state")).to_contain_text(said)
    expect(page.locator("#sources")).to_contain_text("connected")
    expect(page.locator(".notice.warn")).to_have_count(0)


def test_a_gap_that_passes_while_the_daemon_watches_is_told_as_past(page, daemon, watching, look_again):
    watching(kept=lambda pod, age: not -120 < age < -15)
    for _ in range(9):
        daemon.work(after=30)
    look_again()
    expect(page.locator("h1")).to_have_text("Working normally")
    expect(page.locator("#state")).to_contain_text("Data could not be read from")
    expect(page.locator(".notice.warn")).to_have_count(0)


@pytest.mark.parametrize(
    ("gone", "heading"), [(7, "Needs attention"), (5, "Needs attention"), (1, "Working normally")]
)
def test_services_that_stop_being_returned_are_named(page, daemon, watching, look_again, gone, heading):
    watching(kept=lambda pod, age: pod >= gone or not -60 < age < 300)
    expect(page.locator("h1")).to_have_text(heading)
    expect(page.locator("#state")).to_contain_text(
        f"no longer returns {gone} of 12 services and machines: shop0"
    )
    daemon.work(after=150)
    look_again()
    expect(page.locator("#state")).not_to_contain_text("no longer returns")
    expect(page.locator("h1")).to_have_text("Working normally")


def test_jobs_that_ran_briefly_are_not_missed(page, watching):
    watching(kept=lambda pod, age: pod >= 7 or 300 < age < 480)
    expect(page.locator("h1")).to_have_text("Working normally")
    expect(page.locator("#state")).not_to_contain_text("no longer returns")


def test_a_query_that_fails_is_the_stores_fault(page, daemon, watching, look_again):
    proxy = watching(queries={"orders": "vector(1)"})
    proxy.interfere = lambda request: is_range(request, "container_") and (500, "corrupt block")
    daemon.work(after=30)
    look_again()
    expect(page.locator("#state")).to_contain_text("failed (500 corrupt block). Look at its log.")
    expect(page.locator("#sources")).to_contain_text("corrupt block")
    expect(page.locator("#sources")).to_contain_text("Run node_exporter")
    expect(page.locator("#sources")).not_to_contain_text("Scrape cAdvisor")


def test_a_query_that_hangs_once_is_soon_tried_again(page, daemon, watching, look_again):
    proxy = watching(timeout=2)
    proxy.interfere = lambda request: is_range(request, "container_cpu") and proxy.released.wait(4)
    daemon.work(after=30)
    proxy.interfere, since = lambda request: None, time.monotonic()
    look_again()
    expect(page.locator("#state")).to_contain_text("did not answer within 2 s")
    time.sleep(max(0, since + 1 - time.monotonic()))
    daemon.work(after=15)
    look_again()
    expect(page.locator("h1")).to_have_text("Working normally")


def test_the_banner_comes_and_goes_without_a_reload(page, daemon):
    daemon.work()
    page.goto(f"{daemon.url}/why")
    page.get_by_label("Series").fill("half a quest")
    daemon.shop.down = True
    daemon.work(after=30)
    expect(page.locator("#health")).to_contain_text(
        "Cannot reach the shop's Prometheus. Run rca-agent check."
    )
    expect(page.locator("#health code")).to_have_text("rca-agent check")
    daemon.shop.down = False
    daemon.work(after=30)
    expect(page.locator("#health")).to_be_hidden()
    expect(page.get_by_label("Series")).to_have_value("half a quest")


def test_a_page_that_a_corrupt_store_failed_returns_with_it(page, daemon):
    daemon.fire("frontend")
    daemon.work()
    path = daemon.service.store.database.path
    daemon.service.close()
    whole = overwrite(path, "alerts")
    page.goto(daemon.start().url)
    expect(page.locator("main")).to_contain_text("The store is corrupt")
    overwrite(path, "alerts", whole)
    expect(page.locator("tbody")).to_contain_text("HighLatency")


def test_the_graph_after_a_restart_during_an_outage(page, daemon, look_again):
    daemon.shop.calls += (("payments", "checkout"),)
    daemon.work()
    daemon.service.learn()
    daemon.shop.down = True
    daemon.start(keep_window=False).work()
    page.goto(f"{daemon.url}/graph?entity=checkout")
    expect(page.locator("#health")).to_contain_text("Cannot reach")
    expect(page.locator("main")).to_contain_text("the known calls are missing here")
    expect(page.locator("#edges")).to_contain_text("while the source gives no samples")

    daemon.shop.down = False
    daemon.work(after=30)
    look_again()
    for other in ("payments", "checkout"):
        for call in ("payments depends on checkout", "checkout depends on payments"):
            expect(page.locator("#dependencies")).to_contain_text(call)
        page.goto(f"{daemon.url}/graph?entity={other}")
    page.get_by_role("button", name="Check support").click()
    expect(page.locator("#edges")).to_contain_text("Support:")
    page.reload()
    expect(page.locator("[data-label=support]").first).to_contain_text("%")
