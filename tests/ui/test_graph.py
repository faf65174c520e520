"""The daemon's map, through the API and on its page."""

from unittest.mock import Mock

import pandas as pd
import pytest
import requests
from playwright.sync_api import expect

from rca_agent.config.topology import TopologySettings
from rca_agent.daemon.interfaces.ui import graph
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
    assert (
        daemon.service.investigation.request_for_series(None, daemon.clock.now).batch.context.interventions
        == ()
    )
    daemon.fire("frontend", began, end=daemon.clock.now)
    daemon.work(after=1800)

    daemon.start().work(after=60)
    daemon.service.learn()
    learned = dict.fromkeys(CALLS, "learned") | {("payments", "mailer"): "incident"}
    assert mapped(daemon) == mapped(daemon, "graph") == learned
    [lesson] = daemon.service.investigation.request_for_series(
        None, daemon.clock.now
    ).batch.context.interventions
    assert (lesson.cause, lesson.victim, lesson.confirmed) == ("mailer", "frontend", True)

    assert requests.post(feedback, json={"cause": None}).ok
    assert ("payments", "mailer") not in mapped(daemon)


def test_the_page_is_prepared_once_for_each_graph(daemon, monkeypatch):
    described = Mock(wraps=graph.catalogue)
    monkeypatch.setattr(graph, "catalogue", described)
    for count in (1, 2):
        daemon.service.prepare_pages()
        daemon.service.prepare_pages()
        assert described.call_count == count
        assert "search" in requests.get(f"{daemon.url}/graph").text
        assert described.call_count == count
        daemon.work(after=3600)
        daemon.service.learn()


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
    assert (
        len(daemon.service.investigation.request_for_series(None, daemon.clock.now).batch.context.edits) == 4
    )
    for caller, callee in CALLS:
        assert edit(daemon, f"shop/{caller}", callee, "reset").ok
    assert mapped(daemon) == dict.fromkeys(CALLS, "learned")


def test_a_wrong_edit_is_refused_with_the_reason(daemon):
    for told, reason in (
        (("frontend", "warehouse", "remove"), "no entity is called 'warehouse'"),
        (("yard", "warehouse", "confirm"), "no entity is called 'warehouse'"),
        (("", "search", "confirm"), "name a caller and a callee"),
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
    expect(
        page.locator("path.connection[data-cause=payments][data-effect=checkout][marker-end]")
    ).to_be_attached()
    row = page.locator("#dependencies tr", has_text="catalog depends on search")
    row.get_by_role("link", name="catalog").click()
    row.locator("summary").click()
    expect(row).to_contain_text("search latency_seconds → catalog latency_seconds")
    page.get_by_role("link", name="All entities").click()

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


def add(page, caller, callee):
    page.get_by_label("Caller", exact=True).fill(caller)
    page.get_by_label("Callee", exact=True).fill(callee)
    page.get_by_role("button", name="Add a dependency").click()


def also_running(daemon, monkeypatch, *labels):
    """Further series, each like one of the shop's."""
    frame = daemon.shop._frame()
    like = frame.filter(like='cpu_cores{namespace="shop",pod="mailer-new').iloc[:, 0]
    more = pd.DataFrame({f"cpu_cores{{{each}}}": like for each in labels})
    monkeypatch.setattr(daemon.shop, "_frame", lambda: frame.join(more))
    daemon.work()


@pytest.mark.parametrize("daemon", ["fresh"], indirect=True)
def test_undo_takes_back_one_step(page, daemon):
    daemon.work()
    page.goto(f"{daemon.url}/graph")
    steps, calls = page.locator("#corrections tr"), page.locator("#dependencies")
    add(page, "mailer", "search")
    page.get_by_role("button", name="Reverse: mailer").click()
    expect(steps).to_contain_text(["search depends on mailer, not the other way", "mailer depends on search"])
    expect(calls).to_contain_text("search depends on mailer")
    page.get_by_role("button", name="Undo").click()
    expect(calls).to_contain_text("mailer depends on search")
    expect(calls).not_to_contain_text("search depends on mailer")
    page.get_by_role("button", name="Undo").click()
    expect(steps).to_have_count(0)
    expect(calls).not_to_contain_text("mailer")

    for action in ("confirm", "confirm", "reverse", "undo"):
        listed = edit(daemon, "mailer", "search", action).json()["corrections"]
    assert [one["action"] for one in listed] == ["confirm"]


@pytest.mark.parametrize("daemon", ["fresh"], indirect=True)
def test_undo_where_a_name_is_in_two_namespaces(page, daemon, monkeypatch):
    also_running(daemon, monkeypatch, *(f'namespace="test",service="{one}"' for one in ("mailer", "search")))
    page.goto(f"{daemon.url}/graph")
    calls = page.locator("#dependencies")
    add(page, "mailer", "search")
    page.get_by_role("button", name="Remove: test/mailer").click()
    expect(calls).not_to_contain_text("test/mailer")
    page.get_by_role("button", name="Undo").click()
    expect(calls).to_contain_text("test/mailer depends on test/search")
    page.goto(f"{daemon.url}/graph?entity=shop/mailer")
    expect(calls).to_contain_text("shop/mailer depends on shop/search")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#corrections")).to_contain_text("None yet")
    assert not any("mailer" in caller for caller, _ in mapped(daemon))


@pytest.mark.parametrize("daemon", ["fresh"], indirect=True)
def test_a_correction_among_200_services_is_listed_and_a_name_is_found_first(page, daemon, monkeypatch):
    names = [f"s{number}" for number in range(200)]
    daemon.shop.calls += tuple((name, "search") for name in names)
    services = [f'service="{name}"' for name in (*names, "a-cart-service-proxy", "cart-service")]
    also_running(daemon, monkeypatch, *services, 'for="cart-service",service="auth-db"')
    daemon.service.learn()
    page.goto(f"{daemon.url}/graph")
    button = page.get_by_role("button", name="Confirm: s1").first
    said = button.get_attribute("aria-label").removeprefix("Confirm: ")
    button.click()
    expect(page.locator("#corrections tr")).to_contain_text([f"Confirmed {said}"], use_inner_text=True)
    expect(page.locator("#corrections tr")).to_be_in_viewport()
    page.get_by_role("searchbox").fill("Cart-Service")
    found = page.locator(".entities li:visible b")
    expect(found).to_have_text(["cart-service", "a-cart-service-proxy", "auth-db"])


@pytest.mark.parametrize("daemon", ["fresh"], indirect=True)
def test_what_another_page_has_just_changed_is_not_overwritten(page, daemon):
    daemon.work()
    other = page.context.new_page()
    for reader in (page, other):
        reader.goto(f"{daemon.url}/graph")
    other.get_by_role("button", name="Reverse: catalog").click()
    expect(other.locator("#corrections")).to_contain_text("Reversed")
    page.get_by_role("button", name="Confirm: catalog").click()
    expect(page.get_by_role("alert")).to_contain_text("has meanwhile said that search depends on catalog")
    assert ("catalog", "search") not in mapped(daemon)
    other.get_by_role("button", name="Undo").click()
    expect(other.locator("#corrections")).to_contain_text("None yet")
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("alert")).to_contain_text("already been undone")


@pytest.mark.parametrize("daemon", ["fresh"], indirect=True)
def test_a_call_to_something_without_series_is_added_and_a_mistake_stays_in_the_form(page, daemon):
    daemon.work()
    page.goto(f"{daemon.url}/graph")
    add(page, "payments", "<b>stripe")
    expect(page.locator("#dependencies")).to_contain_text("payments depends on <b>stripe")
    expect(page.locator("#corrections td p")).to_contain_text(["<b>stripe has no metrics"])
    expect(page.locator("#corrections td p")).to_have_count(1)
    add(page, "search", "shop/search")
    expect(page.get_by_role("alert")).to_contain_text("cannot depend on itself")
    expect(page.get_by_label("Callee", exact=True)).to_have_value("shop/search")
