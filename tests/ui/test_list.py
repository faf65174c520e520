"""The list of incidents, and the links that lead from an alert to one."""

from playwright.sync_api import expect

from tests.ui.findings import Findings


def search(page, words):
    page.get_by_role("searchbox").fill(words)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    return page.locator("tbody .number").all_inner_texts()


def test_the_list_follows_along_and_finds_what_it_shows(page, daemon, look_again):
    page.goto(daemon.url)
    page.get_by_role("searchbox").fill("half a wo")
    daemon.fault("payments", ago=300)
    daemon.fire("frontend")
    daemon.fire("billing", namespace="finance")
    daemon.work()
    look_again()
    expect(page.locator("#list h2")).to_have_text("2 incidents")
    expect(page.get_by_role("searchbox")).to_have_value("half a wo")

    newer, older = page.locator("tbody tr").all()
    expect(newer).to_contain_text("namespace=finance")
    expect(older).to_contain_text("payments")
    words = [older.locator(part).first.inner_text() for part in ("td", ".labels", ".number")]
    words.append(older.inner_text())
    assert [search(page, text) for text in (*words, 'namespace="shop"')] == [["#1"]] * 5
    assert search(page, "open HighLatency") == ["#2", "#1"]


def test_the_list_pages_both_ways_and_keeps_its_filter(page, daemon, monkeypatch):
    monkeypatch.setattr("rca_agent.daemon.interfaces.ui.incidents.PAGE_SIZE", 1)
    for namespace in ("red1", "blue", "red2", "red3"):
        daemon.fire("billing", namespace=namespace)
    page.goto(daemon.url)
    assert search(page, "red") == ["#4"]
    for way, place, namespace in (
        ("Older", 2, "red2"),
        ("Older", 3, "red1"),
        ("Newer", 2, "red2"),
        ("Newer", 1, "red3"),
    ):
        page.get_by_role("link", name=way).click()
        expect(page.locator("#list h2")).to_have_text(f"{place}\N{EN DASH}{place} of 3 incidents")
        expect(page.locator("tbody")).to_contain_text(namespace)
        expect(page.get_by_role("link", name="Older")).to_have_count(int(place < 3))


def test_an_alerts_link_waits_for_its_own_firing(page, daemon, look_again):
    first, second = daemon.clock.now, daemon.clock.now + 3600
    daemon.fire("frontend", first)
    daemon.clock.now += 60
    daemon.fire("frontend", first, first + 60)
    daemon.work()
    daemon.clock.now = second
    page.goto(f"{daemon.url}/alerts/frontend?at={second:.0f}")
    page.reload()
    expect(page.locator("h1")).to_have_text("Waiting for the alert")
    daemon.fire("frontend", second)
    look_again()
    expect(page).to_have_url(f"{daemon.url}/incidents/2")
    for link in (f"/alerts/frontend?at={first:.0f}", f"/alerts?service=frontend&at={first:.0f}"):
        page.goto(daemon.url + link)
        expect(page).to_have_url(f"{daemon.url}/incidents/1")


def test_matchers_are_those_of_prometheus(page, daemon):
    for number, team in enumerate(({"team": "data"}, {"team": "Data Platform"}, {})):
        daemon.fire("billing", namespace=f"n{number}", **team)
    daemon.fire("billing", namespace="n3", team="a" * 60)
    page.goto(daemon.url)
    for text, ids in {
        'team="data"': [1],
        'team="Data Platform"': [2],
        "team=Data Platform": [2],
        'team != "data"': [4, 3, 2],
        'team=""': [3],
        'team=~"(?i)data.*"': [2, 1],
        'team=~"dat|ata"': [],
        "{team!~'data|a+', namespace=~`n\\d`}": [3, 2],
        'team=~"(a+)+b"': [],  # would never end with an engine that backtracks
    }.items():
        assert search(page, text) == [f"#{id}" for id in ids], text
    search(page, 'team=~"(data"')
    expect(page.get_by_role("alert")).to_contain_text("is not a regular expression")


def test_words_of_a_description_a_route_and_a_log_line_are_found(page, daemon):
    daemon.fault("payments", ago=300)
    daemon.fire("frontend", annotations={"description": "Käufer WARTEN at the till."})
    daemon.fire("billing", namespace="finance")
    daemon.work()
    Findings(daemon).read()
    page.goto(daemon.url)
    for text in ("KÄUFER warten", "/refund", "route=/refund", "pool exhausted"):
        assert search(page, text) == ["#1"], text
