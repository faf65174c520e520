"""The daemon's map, through the API and on its page."""

import pytest
import requests
from playwright.sync_api import expect

from rca_agent.config.topology import TopologySettings
from tests.ui.shop import CALLS


@pytest.fixture
def daemon(daemon, request):
    if getattr(request, "param", "learned") == "learned":
        daemon.shop.calls = ()
        daemon.work()
        daemon.service.learn()
    return daemon


def mapped(daemon, route="dependencies"):
    found = requests.get(f"{daemon.url}/api/v1/{route}").json()["dependencies"]
    return {(one["caller"], one["callee"]): one["basis"] for one in found}


def edit(daemon, caller, callee, action):
    return requests.post(
        f"{daemon.url}/api/v1/dependencies", json={"caller": caller, "callee": callee, "action": action}
    )


def test_a_confirmed_cause_to_which_no_edge_led_is_on_the_map_after_a_restart(daemon):
    assert mapped(daemon) == dict.fromkeys(CALLS, "learned")
    daemon.clock.now += 300
    began = daemon.clock.now - 120
    for service in ("payments", "mailer"):  # as when one holds a lock that the other needs
        daemon.fault(service, ago=120, lasts=180)
    incident = daemon.fire("frontend", began)
    daemon.work()
    feedback = f"{daemon.url}/api/v1/incidents/{incident}/feedback"
    assert requests.post(feedback, json={"cause": "mailer"}).ok
    # An incident's own label must not shape its further answers.
    assert daemon.service.investigation.about_series(None, daemon.clock.now).batch.context.interventions == ()
    daemon.fire("frontend", began, end=daemon.clock.now)
    daemon.work(after=1800)

    daemon.start().work(after=60)
    daemon.service.learn()
    learned = dict.fromkeys(CALLS, "learned") | {("payments", "mailer"): "incident"}
    assert mapped(daemon) == mapped(daemon, "graph") == learned
    [lesson] = daemon.service.investigation.about_series(None, daemon.clock.now).batch.context.interventions
    assert (lesson.cause, lesson.victim, lesson.confirmed) == ("mailer", "frontend", True)

    assert requests.post(feedback, json={"cause": None}).ok
    assert ("payments", "mailer") not in mapped(daemon)


def test_evidence_adds_up_over_a_restart_and_fades_with_a_change(daemon):
    def rows_after(seconds):
        daemon.work(after=seconds)
        daemon.service.learn()
        return daemon.service.store.graphs.newest().graph.memory.rows

    first = rows_after(0)["search"]
    daemon.start()
    assert rows_after(3600)["search"] > 1.9 * first
    assert requests.post(f"{daemon.url}/api/v1/changes", json={"entity": "search", "kind": "deploy"}).ok
    rows = rows_after(1800)
    assert rows["search"] < 1.3 * first and rows["catalog"] > 2.3 * first


def test_edits_hold_at_once_and_after_a_restart_and_reach_the_analysis(daemon):
    for told in (
        ("frontend", "checkout", "confirm"),
        ("catalog", "search", "reverse"),
        ("catalog", "search", "reverse"),
        ("shop/checkout", "Payments", "remove"),
    ):
        assert edit(daemon, *told).ok
    edited = {("frontend", "checkout"): "confirmed", ("search", "catalog"): "confirmed"}
    assert mapped(daemon) == edited
    daemon.start().work(after=1200)
    daemon.service.learn()
    assert mapped(daemon) == edited
    assert len(daemon.service.investigation.about_series(None, daemon.clock.now).batch.context.edits) == 4
    for caller, callee in CALLS:
        assert edit(daemon, f"shop/{caller}", callee, "reset").ok
    assert mapped(daemon) == dict.fromkeys(CALLS, "learned")


def test_a_wrong_edit_is_refused_with_the_reason(daemon):
    for told, reason in (
        (("frontend", "warehouse", "confirm"), "no entity is called 'warehouse'"),
        (("", "search", "confirm"), "no entity is called ''"),
        (("search", "shop/search", "confirm"), "itself"),
        (("catalog", "search", "delete"), "confirm, reverse, remove, reset"),
        (("catalog", None, "remove"), "callee"),
    ):
        answer = edit(daemon, *told)
        assert answer.status_code == 400 and reason in answer.json()["error"]
    assert requests.get(f"{daemon.url}/api/v1/dependencies").json()["edits"] == []


def test_the_page_leads_with_the_map_which_is_corrected_and_saved(page, daemon, tmp_path):
    page.goto(f"{daemon.url}/graph")
    expect(page.locator("h1")).to_have_text("Who depends on whom")
    expect(page.locator("path.tie[data-cause=payments][data-effect=checkout][marker-end]")).to_be_attached()
    row = page.locator("#dependencies tr", has_text="catalog depends on search")
    row.locator("summary").click()
    expect(row).to_contain_text("search latency_seconds → catalog latency_seconds")

    for button in ("Reverse: catalog", "Remove: frontend", "Confirm: checkout", "Undo: frontend"):
        page.get_by_role("button", name=button).click()
    page.locator(".entities").get_by_role("link", name="mailer").click()
    page.get_by_label("Callee", exact=True).fill("search")
    page.get_by_role("button", name="Add a dependency").click()
    expect(page.locator("#dependencies tbody tr")).to_contain_text(["mailer depends on search"])

    page.get_by_role("link", name="All entities").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Save as a topology file").click()
    download.value.save_as(saved := tmp_path / download.value.suggested_filename)
    assert set(TopologySettings().loaded(saved).declared.calls) == {
        *CALLS[:2],
        ("search", "catalog"),
        ("mailer", "search"),
    }


@pytest.mark.parametrize("daemon", ["fresh"], indirect=True)
def test_known_calls_are_shown_before_anything_is_learned(page, daemon):
    daemon.work()
    page.goto(f"{daemon.url}/graph")
    expect(page.locator("main")).to_contain_text("only the known calls")
    expect(page.locator("#dependencies tbody tr")).to_have_count(len(CALLS))
    page.locator(".entities").get_by_role("link", name="payments").click()
    expect(page.locator("#dependencies")).to_contain_text("checkout depends on payments")
