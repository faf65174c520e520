"""Open pages say what is wrong with the daemon, and stop saying it, by themselves."""

import shutil
import time

from playwright.sync_api import expect

from benchmarks.daemon_rig import container_history
from connectors.prometheus.settings import PrometheusSettings
from connectors.sources import connect
from lab import servers
from tests.health.test_problems import overwrite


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
    daemon.start().work()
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
