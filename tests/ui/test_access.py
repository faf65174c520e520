"""Signing in and out, and addresses that lead nowhere."""

import pytest
import requests
from playwright.sync_api import expect

from rca_agent.daemon.interfaces.http.sessions import COOKIE
from tests.deploy.proxies import proxy

TOKEN = "a-token-for-this-test-only"


@pytest.fixture
def guarded(daemon, monkeypatch):
    monkeypatch.setenv("RCA_AGENT_TOKEN", TOKEN)
    daemon.start().fault("payments", ago=300)
    daemon.fire("frontend")
    daemon.work()
    return daemon


def sign_in(page):
    page.get_by_label("Token").fill(TOKEN)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


@pytest.mark.parametrize("program", ["nginx", "haproxy"])
def test_signing_in_over_https_behind_a_proxy(page, guarded, tmp_path, program, look_again):
    with proxy(program, tmp_path, guarded.url.removeprefix("http://")) as url:
        page.goto(f"{url}/alerts/frontend")
        sign_in(page)
        expect(page).to_have_url(f"{url}/incidents/1")
        [cookie] = page.context.cookies()
        assert cookie["secure"] and cookie["httpOnly"]
        page.get_by_role("button", name="Yes, confirm").click()
        expect(page.locator("h1")).to_contain_text("payments is the confirmed cause")
        page.get_by_role("button", name="Sign out").click()
        expect(page).to_have_url(f"{url}/login")

        sign_in(page)
        guarded.stop()
        look_again()
        expect(page.get_by_text("The daemon does not answer")).to_be_visible()


@pytest.mark.parametrize(("path", "button"), [("/incidents/1", "Yes, confirm"), ("/why", "Analyse")])
def test_a_button_pressed_after_the_sessions_end(page, guarded, monkeypatch, look_again, path, button):
    page.goto(guarded.url + path)
    sign_in(page)
    with monkeypatch.context() as a_week_later:
        a_week_later.setattr("rca_agent.daemon.interfaces.http.sessions.SESSION_SECONDS", -1)
        look_again()
        expect(page.get_by_text("Your session has ended")).to_be_visible()
        page.get_by_role("button", name=button).click()
        expect(page.get_by_role("alert")).to_contain_text("nothing was changed")
    sign_in(page)
    expect(page).to_have_url(guarded.url + path)
    assert guarded.service.store.incident("1").confirmed_cause is None


def test_signing_out_ends_that_session_for_good_and_no_other(page, guarded):
    def status(cookie):
        return requests.get(f"{guarded.url}/api/v1/incidents", cookies={COOKIE: cookie}).status_code

    other = requests.post(f"{guarded.url}/login", {"token": TOKEN}, allow_redirects=False).cookies[COOKIE]
    page.goto(guarded.url)
    sign_in(page)
    [cookie] = page.context.cookies()
    page.get_by_role("button", name="Sign out").click()
    page.context.add_cookies([cookie])
    for path in ("/incidents/1", "/api/v1/incidents"):
        page.goto(guarded.url + path)
        expect(page.locator("h1")).to_have_text("Sign in")
    guarded.start()
    assert (status(cookie["value"]), status(other)) == (401, 200)


def test_feedback_and_corrections_say_whom_the_proxy_signed_in(page, guarded, tmp_path):
    guarded.start(proxy={"user_header": "X-Forwarded-Email", "addresses": ["127.0.0.1"]}).work()
    name = "<b>ann</b>@example.com"
    page.set_extra_http_headers({"X-Forwarded-Email": "bob@example.com"})
    naming = f'proxy_set_header X-Forwarded-Email "{name}";'
    with proxy("nginx", tmp_path, guarded.url.removeprefix("http://"), naming) as url:
        page.goto(f"{url}/incidents/1")
        expect(page.get_by_role("navigation")).to_contain_text(name)
        page.get_by_role("button", name="Yes, confirm").click()
        expect(page.locator("#feedback")).to_contain_text(f"The cause was payments. Named by {name}.")
        page.goto(f"{url}/graph")
        page.get_by_role("button", name="Reverse: catalog").click()
        expect(page.locator("#corrections tr")).to_contain_text(f"by {name}")
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_the_token_for_reading_shows_pages_without_buttons(page, guarded, monkeypatch):
    monkeypatch.setenv("RCA_AGENT_TOKEN", "full")
    monkeypatch.setenv("RCA_AGENT_SEND_TOKEN", "send")
    monkeypatch.setenv("RCA_AGENT_READ_TOKEN", TOKEN)
    guarded.start().work()
    guarded.service.confirm("1", "payments")
    page.goto(f"{guarded.url}/incidents/1")
    page.get_by_label("Token").fill("send")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("can only send")
    sign_in(page)
    expect(page.get_by_role("navigation")).to_contain_text("Read only")
    expect(page.locator("#feedback")).to_contain_text("The cause was payments.")
    expect(page.locator("#feedback button")).to_have_count(0)
    assert page.request.post(f"{guarded.url}/incidents/1/feedback", form={"cause": "search"}).status == 403
    page.goto(f"{guarded.url}/graph")
    expect(page.locator("#dependencies")).to_contain_text("checkout depends on payments")
    expect(page.locator("main button")).to_have_count(0)
    page.goto(f"{guarded.url}/why?series=frontend")
    page.get_by_role("button", name="Analyse").click()
    expect(page.locator("h1")).to_contain_text("payments")
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")


def test_a_browser_gets_a_page_at_any_address(page, daemon):
    for path, heading in {
        "/incidents": "Incidents",
        "/graph/": "No graph",
        "/nowhere": "Cannot show",
        "/logout": "Cannot show",
        "/incidents/7/": "Cannot show",
        "/api/v1/alerts": "Cannot show",
        "/api/v1/incidents?limit=x": "Cannot show",
    }.items():
        page.goto(daemon.url + path)
        expect(page.locator("h1")).to_contain_text(heading)
