"""An incident's page: what it says, what it saves, and what it does with feedback."""

import json
import re
import time

import pytest
import requests
from playwright.sync_api import expect

from benchmarks.daemon_rig import container_history
from connectors.prometheus.settings import PrometheusSettings
from connectors.sources import connect
from lab import servers
from rca_agent.report import words
from tests.daemon.shop import dictate
from tests.ui.findings import Findings


@pytest.fixture
def outage(daemon):
    daemon.fault("payments", ago=300)
    daemon.fire("frontend")
    daemon.work()
    return f"{daemon.url}/incidents/1"


@pytest.fixture
def says(daemon, monkeypatch):
    return dictate(monkeypatch, daemon.clock.now - 30)


def name_cause(page, cause):
    page.get_by_label("The true cause").fill(cause)
    page.get_by_role("button", name="Save").click()


def saved(page, format):
    with page.expect_download() as download:
        page.get_by_role("link", name=format).click()
    return download.value.path().read_text()


def test_saved_files_say_what_the_page_says(page, daemon, outage):
    page.goto(outage)
    name_cause(page, "search")
    expect(page.locator("h1")).to_contain_text("search is the confirmed cause")
    for format in ("HTML", "Markdown"):
        text = re.sub("<[^>]*>", "", saved(page, format))
        assert "search is the confirmed cause" in text and "likely cause" not in text
        assert all(fact in text for fact in ("open", "HighLatency", words.stamp(daemon.clock.now)))
    assert "search" in str(json.loads(saved(page, "JSON"))["incident"]["confirmed_cause"])


def test_a_cause_is_corrected_after_prometheus_has_dropped_its_samples(page, daemon, start):
    def cases():
        return requests.get(f"{daemon.url}/api/v1/cases?format=json").json()["cases"]

    now = daemon.clock.now = time.time() // 15 * 15
    history = container_history(pods=3, end=now, rows=120)
    prometheus = start(servers.prometheus, history=history, flags=["--web.enable-admin-api"])
    settings = [PrometheusSettings(url=prometheus.url)]
    daemon.start(connect(settings, daemon.clock)).fire("shop0", name="HighCpu")
    daemon.work()
    page.goto(f"{daemon.url}/incidents/1")
    page.get_by_role("button", name="Yes, confirm").click()
    expect(page.locator("#feedback")).to_contain_text("The cause was shop0")
    assert [case["cause"] for case in cases()] == ["shop0"]

    everything = {"match[]": '{__name__=~".+"}'}
    requests.post(f"{prometheus.url}/api/v1/admin/tsdb/delete_series", everything).raise_for_status()
    daemon.start(connect(settings, daemon.clock), keep_window=False).work()
    assert daemon.service.window.batch.frame.empty
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#feedback")).to_contain_text("Was it shop0?")
    daemon.service.save_cases()
    name_cause(page, "shop2")
    expect(page.locator("#feedback")).to_contain_text("The cause was shop2")
    assert [case["cause"] for case in cases()] == ["shop2"]


def test_two_readers_answer_in_turn(page, outage):
    other = page.context.new_page()
    for reader in (page, other):
        reader.goto(outage)
    page.get_by_label("The true cause").fill("checkout")
    name_cause(other, "Payments")
    expect(other.locator("#feedback")).to_contain_text("The cause was payments.")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Someone else named payments")
    expect(page.locator("h1")).to_contain_text("payments is the confirmed cause")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("h1")).to_contain_text("checkout is the confirmed cause")


def test_a_resolved_incident_shows_its_end_and_what_its_alert_says(page, daemon, look_again):
    start, texts = (
        daemon.clock.now,
        {"description": "Buyers wait.", "runbook_url": "https://wiki.example/slow"},
    )
    daemon.fault("payments", ago=300, lasts=900)
    page.goto(f"{daemon.url}/incidents/{daemon.fire('frontend', annotations=texts)}")
    expect(page.locator("h1")).to_have_text("Analysing…")
    daemon.work()
    daemon.clock.now += 720
    daemon.fire("frontend", start, start + 720, annotations=texts)
    look_again()
    expect(page.locator(".eyebrow").first).to_contain_text(f"ended {words.stamp(start + 720)} after 12 min")
    expect(page.locator("#alerts")).to_contain_text("Buyers wait.")
    for place in ("#checks", "#alerts"):
        link = page.locator(place).get_by_role("link", name="Runbook")
        expect(link).to_have_attribute("href", texts["runbook_url"])


def test_a_second_fault_has_its_own_answer_and_the_first_keeps_its(page, daemon, outage):
    daemon.clock.now += 120
    daemon.fault("search", ago=105)
    daemon.fire("catalog")
    daemon.work(after=60)
    daemon.work(after=60)
    page.goto(f"{daemon.url}/alerts/catalog")
    expect(page.locator("h1 em")).to_have_text("search")
    page.goto(outage)
    expect(page.locator("h1 em")).to_have_text("payments")
    expect(page.locator("h1")).not_to_contain_text("search")


def test_an_open_page_follows_a_merge(page, daemon, outage, look_again):
    second = daemon.fire("payments", name="PaymentsLatency")
    page.goto(f"{daemon.url}/incidents/{second}")
    daemon.work()
    look_again()
    expect(page.locator(".eyebrow").first).to_contain_text("#1")
    expect(page.locator("main")).to_contain_text(f"Incident #{second} has the same cause")
    expect(page.locator("#alerts").get_by_role("link", name="payments")).to_have_count(2)


def last_readings(page):
    """Of the chart of the cause, and of that of the alert."""
    for row in (page.locator(".chain .row").first, page.locator(".chain .row").last):
        row.locator(".chart").press("End")
        yield row.locator("output").inner_text()


def test_the_page_follows_a_fault_that_comes_back_on_another_route(page, daemon, outage, look_again):
    findings, first = Findings(daemon), daemon.clock.now
    findings.read()
    daemon.shop.faults[:] = [("payments", first - 300, first + 15)]
    daemon.clock.now += 30
    daemon.fire("frontend", first, daemon.clock.now)
    daemon.work(after=30)
    page.goto(outage)
    expect(page.locator(".eyebrow").first).to_contain_text("resolved")
    expect(page.locator("#parts")).to_contain_text("/refund")

    daemon.clock.now += 150
    daemon.fault("payments", ago=60)
    findings.route, findings.line = "/charge", "connection refused"
    daemon.fire("frontend")
    daemon.work()
    look_again()
    expect(page.locator(".eyebrow").first).to_contain_text("open")
    expect(page.locator("h1")).to_contain_text(words.clock(daemon.clock.now - 60))
    expect(page.locator("main")).not_to_contain_text(re.compile("/refund|pool exhausted"))
    findings.read()
    look_again()
    expect(page.locator("#parts")).to_contain_text("/charge")
    expect(page.locator("#logs")).to_contain_text("connection refused")
    cause, _ = last_readings(page)
    assert float(cause.split()[0]) > 1.5 and words.clock(daemon.clock.now) in cause


def test_the_charts_go_on_to_the_recovery(page, daemon, outage):
    start = daemon.clock.now
    daemon.shop.faults[:] = [("payments", start - 300, start + 1200)]  # long after its last revision
    for _ in range(4):
        daemon.work(after=315)
    daemon.fire("frontend", start, daemon.clock.now)
    daemon.work(after=30)
    page.goto(outage)
    expect(page.locator("h1 em")).to_have_text("payments")
    expect(page.locator("h1")).to_contain_text(words.clock(start + 1200))
    cause, symptom = last_readings(page)
    assert float(cause.split()[0]) < 0.4 and words.clock(daemon.clock.now) in symptom


def test_a_blip_just_before_a_slowdown_is_no_incident_of_its_own(page, daemon):
    daemon.shop.blips.append(("payments", daemon.clock.now - 60))
    daemon.fault("payments", ago=15)
    daemon.fire("frontend")
    daemon.work()
    daemon.clock.now += 15
    daemon.fire("checkout")
    daemon.work()
    page.goto(daemon.url)
    expect(page.locator(".incidents .number", has_text="#")).to_have_text(["#1"])
    page.goto(f"{daemon.url}/incidents/1")
    expect(page.locator("h1 em")).to_have_text("payments")
    expect(page.locator("h1")).not_to_contain_text(re.compile("traffic|requests|ended|back to"))


def test_links_follow_an_alert_that_splits_off(page, daemon, says, look_again):
    says |= {"frontend": "payments", "catalog": "payments"}
    assert [daemon.fire(service, name=f"{service.title()}Latency") for service in says] == ["1", "2"]
    daemon.work()
    page.goto(f"{daemon.url}/incidents/2")
    expect(page.locator("#alerts tbody tr")).to_have_count(2)
    own_answer = page.locator("#alerts tr", has_text="catalog").get_by_role("link").get_attribute("href")
    says["catalog"] = "search"
    daemon.work(after=60)
    look_again()
    expect(page.locator("#alerts tbody tr")).to_have_count(1)
    expect(page.locator("h1 em")).to_have_text("payments")
    expect(page.locator("main")).not_to_contain_text("has become part of it")
    for link in ("/incidents/2", "/alerts/catalog", own_answer):
        page.goto(daemon.url + link)
        expect(page.locator("h1 em")).to_have_text("search")
        expect(page.locator(".eyebrow").first).to_contain_text("#2")


def test_a_firing_alert_on_a_flat_series_is_no_all_clear(page, daemon):
    daemon.fire("mailer")
    daemon.work()
    for path in ("/", "/incidents/1"):
        page.goto(daemon.url + path)
        expect(page.locator("main")).to_contain_text("The cause is not known")
    expect(page.locator("main")).to_contain_text("its series shows no sudden change")


def test_an_outage_is_not_absorbed_by_an_incident_about_a_node(page, daemon):
    daemon.shop.node_busy_since = daemon.clock.now - 600
    daemon.fire("mailer", name="NodeBusy", node="node-1")
    daemon.work()
    daemon.clock.now += 240
    daemon.fault("payments", ago=120)
    daemon.fire("frontend")
    for _ in range(2):
        daemon.work(after=60)
    page.goto(f"{daemon.url}/alerts/frontend")
    expect(page.locator("h1 em")).to_have_text("payments")
    expect(page.locator("#alerts")).not_to_contain_text("NodeBusy")
    expect(page.locator("h1")).not_to_contain_text("node-1")  # it was odd before the cause


def test_no_cause_is_later_than_its_alert(page, daemon):
    daemon.fault("payments", ago=300)
    daemon.fire("frontend", start=daemon.clock.now - 2.5 * 3600)
    daemon.work()
    page.goto(f"{daemon.url}/incidents/1")
    expect(page.locator("h1.headline")).not_to_contain_text("payments")


def test_an_alert_about_something_that_is_not_in_the_data(page, daemon):
    daemon.fault("payments", ago=300)
    daemon.fire("billing", namespace="finance")
    daemon.work()
    page.goto(f"{daemon.url}/incidents/1")
    expect(page.locator("main")).to_contain_text("not found")
    expect(page.locator("h1")).not_to_contain_text("likely cause")


def test_the_figures_are_those_of_the_chart_after_an_earlier_fault(page, daemon):
    daemon.fault("payments", ago=900, lasts=300)
    daemon.fault("payments", ago=900, lasts=300)  # twice as bad as the one that follows
    daemon.fault("payments", ago=240)
    daemon.fire("frontend")
    daemon.work()
    page.goto(f"{daemon.url}/incidents/1")
    cause = page.locator(".chain .row").first
    cause.locator(".chart").press("End")
    latest = float(cause.locator("output").inner_text().split()[0])
    expect(page.locator("h1")).to_contain_text(re.compile("peak|typical|latest"))
    said = float(re.search(r"([\d.]+) cores", page.locator("h1").inner_text())[1])
    assert said == pytest.approx(latest, abs=0.05)


def test_the_alerts_of_a_storm_can_all_be_reached(page, daemon, monkeypatch):
    monkeypatch.setattr("rca_agent.daemon.interfaces.ui.incident.ALERTS_SHOWN", 2)
    for pod in "abc":
        daemon.fire("frontend", pod=f"frontend-{pod}")
    page.goto(f"{daemon.url}/incidents/1")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#alerts tbody")).to_contain_text("pod=frontend-c")
    expect(page.locator("#alerts tbody tr")).to_have_count(1)


def test_an_incident_points_to_earlier_ones_with_its_cause(page, daemon):
    for service, alerting in (("payments", "frontend"), ("search", "catalog"), ("payments", "frontend")):
        daemon.clock.now += 2000
        daemon.fault(service, ago=200, lasts=200)
        id = daemon.fire(alerting, daemon.clock.now - 60, daemon.clock.now)
        daemon.work()
    page.goto(f"{daemon.url}/incidents/{id}")
    expect(page.locator("#earlier .number", has_text="#")).to_have_text(["#1"])


def test_counts_keep_their_period_while_the_log_store_is_down(page, daemon, outage):
    findings = Findings(daemon)
    findings.read()
    page.goto(outage)
    period, until = page.locator("#logs header p").inner_text(), words.clock(daemon.clock.now)
    findings.logs_down = True
    for _ in range(2):
        daemon.work(after=420)
        findings.read()
        page.reload()
        expect(page.locator("#missing")).to_contain_text("the log store is down")
        expect(page.locator("#logs header p")).to_have_text(period)
        expect(page.locator(".highlights")).to_contain_text(f"100 lines (up to {until} UTC)")
        expect(page.locator("#parts header p")).to_contain_text(f"to {words.clock(daemon.clock.now)} UTC")
    assert period in saved(page, "Markdown")
    findings.logs_down = False
    daemon.clock.now += 500
    findings.read()
    page.reload()
    expect(page.locator("#logs")).to_contain_text("400 lines")
    expect(page.locator("#logs header p")).to_have_text(page.locator("#parts header p").inner_text())


def test_feedback_is_read_as_people_write_it(page, daemon, outage):
    page.goto(outage)
    feedback = page.locator("#feedback")
    name_cause(page, "shop/Payments")
    expect(page.locator("h1")).to_contain_text("payments is the confirmed cause")
    expect(feedback).to_contain_text("The cause was payments.")
    expect(page.locator("#unknown")).to_have_count(0)
    name_cause(page, "   ")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was changed")
    expect(feedback).to_contain_text("The cause was payments.")
    assert requests.post(f"{daemon.url}/api/v1/incidents/1/feedback", json={"cause": " "}).status_code == 400
    name_cause(page, "<i>Stripe")
    expect(feedback).to_contain_text("is called <i>Stripe. That is fine for something outside")
    for slip in ("paymnets", "bank/payments"):
        name_cause(page, slip)
        expect(feedback).to_contain_text(f"is called {slip}. Did you mean payments?")
        page.get_by_role("button", name="payments?").click()
        expect(feedback).to_contain_text("The cause was payments.")


def test_the_kind_is_corrected_once_the_cause_is_confirmed(page, outage):
    page.goto(outage)
    page.get_by_role("button", name="Yes, confirm").click()
    page.get_by_label("What kind of fault was it?").select_option("certificate")
    page.get_by_role("button", name="Set kind").click()
    expect(page.locator("h1")).to_contain_text("The kind of fault is confirmed as certificate.")
    expect(page.get_by_label("The kind of fault was")).to_have_value("certificate")
    assert json.loads(saved(page, "JSON"))["incident"]["confirmed_kind"] == "certificate"


def test_a_saved_answer_says_which_one_it_is(page, daemon, outage):
    daemon.fire("frontend", daemon.clock.now, daemon.clock.now)  # so it keeps the answer that it has
    daemon.clock.now += 15
    daemon.fire("payments", name="PaymentsLatency")
    daemon.work(after=60)
    daemon.work(after=60)
    Findings(daemon).read()
    assert daemon.service.store.incident("1").revision > 1
    earlier, one_alert = "This is an earlier answer", "This is the answer to one of the"
    for query, said in {"": "/refund", "?revision=1": earlier, "?alert=frontend": one_alert}.items():
        page.goto(outage + query)
        expect(page.locator("main")).to_contain_text(said)
        for format in ("HTML", "Markdown"):
            text = saved(page, format)
            assert said in text and (query or (earlier not in text and one_alert not in text))
            assert said != earlier or "/refund" not in text
        assert query or json.loads(saved(page, "JSON"))["incident"]["shown"] == "newest"
    assert json.loads(saved(page, "JSON"))["incident"]["shown"] == "alert"


@pytest.mark.parametrize("burning", [3, 1])
def test_the_copied_query_gives_the_charts_values_and_markdown_names_the_pod(page, daemon, start, burning):
    now, history = time.time() // 15 * 15, {}
    for name, samples in container_history(pods=1, end=now, rows=120).items():
        calm = dict(container_history(pods=1, end=now, rows=120, burning=0))[name]
        burnt, calm = list(samples), list(calm)
        for number, letter in enumerate("bcd"):
            own = burnt if number < burning else calm
            history[name.replace("x2x4z", letter * 5)] = [
                (at, value * (1 + number / 10)) for at, value in own
            ]
    prometheus, daemon.clock.now = start(servers.prometheus, history=history), now + 10
    daemon.start(connect([PrometheusSettings(url=prometheus.url)], daemon.clock)).fire(
        "shop0", name="HighCpu"
    )
    daemon.work()
    page.goto(f"{daemon.url}/incidents/1")
    row = page.locator(".chain .row").first
    whose = r"\((all replicas|worst replica)\)" if burning == 3 else "on shop0-5d8f7c9b6d-bbbbb"
    expect(row).to_contain_text(re.compile(whose))
    row.get_by_role("button", name="Copy PromQL").click()
    query = page.evaluate("navigator.clipboard.readText()")
    report = daemon.service.store.incident("1").report
    asked = {"query": query, "time": report.times[-1]}
    [found] = requests.get(f"{prometheus.url}/api/v1/query", asked).json()["data"]["result"]
    assert float(found["value"][1]) == pytest.approx(report.charts[report.causes[0].series].values[-1], 1e-3)
    markdown = saved(page, "Markdown")
    assert query in markdown and ("CPU on shop0-5d8f7c9b6d-bbbbb" in markdown) == (burning == 1)


def test_the_old_suspects_findings_do_not_stand_under_another_name(page, daemon, outage):
    Findings(daemon).read()
    page.goto(outage)
    page.get_by_role("button", name="Yes, confirm").click()
    expect(page.locator(".highlights")).to_contain_text("/refund")
    name_cause(page, "search")
    expect(page.locator("h1")).to_contain_text("search is the confirmed cause")
    expect(page.locator(".highlights")).to_have_count(0)
    expect(page.locator("#parts")).to_contain_text("/refund, in payments")
    expect(page.locator("#logs h3")).to_contain_text("payments")
