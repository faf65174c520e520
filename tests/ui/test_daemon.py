"""A browser against the real daemon, on a real Prometheus in which the faulty service's name is markup."""

import time
from datetime import UTC, datetime
from urllib.parse import parse_qs, quote, urlsplit

import pytest
import requests
from playwright.sync_api import expect

from lab import servers
from lab.cluster import STEP, Shop
from lab.daemon import daemon
from lab.process import wait_for

CULPRIT = "<img src=x onerror=alert(1)>"
ALERT_NAME = '"><img src=x onerror=alert(2)>'
RULE = "sum by(destination_workload)(rate(istio_request_duration_milliseconds_sum[1m])) > 1"
TOKEN = "a-token-for-this-test-only"
PATIENCE = 90  # seconds; the first graph waits for kernels to compile


@pytest.fixture(scope="module")
def shop():
    return Shop(time.time() // STEP * STEP, "slow database")


@pytest.fixture(scope="module")
def prometheus(start, shop):
    history = {name.replace("carts-db", CULPRIT): samples for name, samples in shop.history.items()}
    return start(servers.prometheus, history=history)


@pytest.fixture
def url(prometheus, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    config = {"daemon": {"token_file": str(tmp_path / "token")}}
    with daemon(tmp_path, prometheus=prometheus.url, config=config) as server:
        yield server.url


def test_from_the_list_to_feedback(page, url, shop, prometheus):
    api = requests.Session()
    api.headers.update({"Authorization": f"Bearer {TOKEN}"})
    page.set_default_timeout(PATIENCE * 1000)

    def shows(selector, text):
        expect(page.locator(selector).first).to_contain_text(text, timeout=30_000)
        assert page.locator("img").count() == 0

    def go(name):
        page.get_by_role("navigation").get_by_role("link", name=name).click()

    page.goto(url)
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    shows("[role=alert]", "That token is wrong")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    shows("main", "No incidents yet")

    alert = {
        "status": "firing",
        "labels": {"alertname": ALERT_NAME, "destination_workload": "frontend", "namespace": "shop"},
        "annotations": {"summary": CULPRIT},
        "startsAt": datetime.fromtimestamp(shop.onset + 120, UTC).isoformat(),
        "generatorURL": f"{prometheus.url}/graph?g0.expr={quote(RULE)}",
    }
    api.post(f"{url}/api/v1/alerts", json={"version": "4", "alerts": [alert]}).raise_for_status()
    wait_for(lambda: api.get(f"{url}/api/v1/incidents/1").json()["report"], "the answer", PATIENCE)

    # The list
    page.reload()
    shows("tbody", ALERT_NAME)
    page.get_by_role("searchbox").fill(ALERT_NAME + "nothing")
    page.keyboard.press("Enter")
    shows("main", "No incident matches")
    page.get_by_role("searchbox").fill("frontend")
    page.keyboard.press("Enter")
    page.get_by_role("link", name=CULPRIT).click()

    # The incident
    shows("h1 em", CULPRIT)
    steps = page.locator(".chain").first.locator(".row")
    expect(steps.last).to_contain_text("frontend alert")
    assert steps.count() == page.locator(".chain").first.locator(".mark.alert").count() > 2
    steps.first.locator(".chart").hover()
    expect(steps.last.locator("output")).to_contain_text(" at ")
    steps.first.get_by_role("button", name="Copy PromQL").click()
    shows(".chain button", "Copied")
    query = page.evaluate("() => navigator.clipboard.readText()")
    link = steps.first.get_by_role("link", name="Prometheus").get_attribute("href")
    assert link.startswith(prometheus.url) and parse_qs(urlsplit(link).query)["g0.expr"] == [query]
    found = requests.post(f"{prometheus.url}/api/v1/query", {"query": query, "time": shop.times[-1]})
    assert len(found.json()["data"]["result"]) == 1
    with page.expect_download() as saved:
        page.get_by_role("link", name="HTML").click()
    assert saved.value.suggested_filename == "incident-1.html"

    # Feedback
    page.get_by_role("button", name="Yes, confirm").click()
    shows("#feedback", f"The cause was {CULPRIT}")
    page.get_by_role("button", name="Undo").click()
    page.get_by_label("The true cause").fill(ALERT_NAME)
    page.keyboard.press("Enter")
    shows("#feedback", f"The cause was {ALERT_NAME}")
    assert api.get(f"{url}/api/v1/incidents/1").json()["confirmed_cause"] == ALERT_NAME

    # The graph
    wait_for(lambda: api.get(f"{url}/api/v1/graph").ok, "the graph", PATIENCE)
    go("Graph")
    expect(page.locator("path.connection.known").first).to_be_attached()
    page.get_by_role("searchbox").fill("onerror=alert(1)")
    page.locator(".entities a:visible").click()
    shows("h1", CULPRIT)
    page.get_by_role("button", name="Check support").click()
    shows("[data-label=support]", "%")

    # A question without an alert
    page.get_by_role("link", name="Ask why latency").first.click()
    page.get_by_role("button", name="Analyse").click()
    shows(".chain .row:last-child h3", CULPRIT)
    page.get_by_label("Series").fill("latency shop")  # which fits several series
    page.get_by_label("Time").fill(f"{datetime.fromtimestamp(shop.times[-1] // 60 * 60, UTC):%Y-%m-%dT%H:%M}")
    page.get_by_role("button", name="Analyse").click()
    page.locator(".series button", has_text='service="frontend"').first.click()
    shows("h1 em", CULPRIT)

    go("Status")
    for found in ("Istio", CULPRIT, "continue: true"):
        shows("main", found)


def test_an_open_page_shows_a_revised_answer_but_keeps_what_is_being_typed(page, prometheus, tmp_path):
    config = {"daemon": {"incidents": {"revise_interval": 1}}}
    with daemon(tmp_path, prometheus=prometheus.url, config=config) as server:
        alerts = [{"labels": {"alertname": "Slow", "namespace": "shop"}}]
        requests.post(f"{server.url}/api/v1/alerts", json={"alerts": alerts}).raise_for_status()
        page.goto(f"{server.url}/incidents/1")
        expect(page.get_by_label("The true cause")).to_be_visible(timeout=PATIENCE * 1000)
        banner, notice = page.locator("#banner"), page.get_by_text("This page has changed")
        expect(banner).not_to_have_attribute(
            "data-version", banner.get_attribute("data-version"), timeout=30_000
        )

        page.get_by_label("The true cause").fill("half a na")
        expect(notice).to_be_in_viewport(timeout=30_000)
        expect(page.get_by_label("The true cause")).to_have_value("half a na")
        page.goto(f"{server.url}/incidents/1?revision=1")
        assert page.locator("[data-version]").count() == 0
