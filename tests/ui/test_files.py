"""The HTML files, opened from disk."""

from playwright.sync_api import expect

from rca_agent.discovery.dependency import Dependency, DependencyMap
from rca_agent.discovery.graph import Edge, Graph
from rca_agent.report.render import render, render_graph
from tests.report import samples
from tests.report.samples import MARKUP


def show(page, folder, html):
    (folder / "page.html").write_text(html, encoding="utf-8")
    page.goto((folder / "page.html").as_uri())


def test_a_report_shows_markup_as_text_and_can_be_read_by_keyboard(page, tmp_path):
    page.set_viewport_size({"width": 360, "height": 700})
    show(page, tmp_path, render(samples.report(MARKUP, remark=MARKUP), "html"))
    expect(page.locator("h1")).to_contain_text(f"{MARKUP} is the likely cause")
    assert page.locator("img").count() == 0
    assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")

    page.locator(".chart").first.press("Home")
    readings = page.locator(".chain output")
    expect(readings).to_have_text(["0.1 cores at 03:00:00", "12 ms at 03:00:00", "50 ms at 03:00:00"])
    page.keyboard.press("End")
    expect(readings.last).to_have_text("1.52 s at 03:09:50")


def test_a_checks_command_is_copied_as_it_is_and_fits_a_phone(page, tmp_path):
    name = MARKUP + "`x" * 40
    page.set_viewport_size({"width": 360, "height": 700})
    show(page, tmp_path, render(samples.diagnosed(name), "html"))
    page.locator("#checks").get_by_role("button", name="Copy").click()
    expect(page.locator("#checks button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == samples.command(name)
    assert page.locator("img").count() == 0
    assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")


def test_details_show_markup_as_text_and_fit_a_phone(page, tmp_path):
    page.set_viewport_size({"width": 360, "height": 700})
    show(page, tmp_path, render(samples.detailed(MARKUP + "x" * 300, link="javascript:alert(1)"), "html"))
    for place in (".highlights", "#logs", "#traces", "#missing"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    assert page.locator("img, a[href^=javascript]").count() == 0
    assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")


def test_a_query_is_selected_where_there_is_no_clipboard(page, tmp_path):
    page.add_init_script("delete Navigator.prototype.clipboard")
    show(page, tmp_path, render(samples.report(), "html"))
    page.get_by_role("button", name="Copy PromQL").first.click()
    assert page.evaluate("() => getSelection().toString()") == 'avg(cpu_cores{service="db"})'


def test_a_graph_is_searched_and_opens_into_an_entity(page, tmp_path):
    calls = Dependency("front", "orders", basis="declared"), Dependency("orders", MARKUP, confidence=0.9)
    show(page, tmp_path, render_graph(samples.graph(MARKUP).with_map(DependencyMap(calls)), "html"))
    assert page.locator(".overview path.connection.known").count() == 1
    page.keyboard.press("/")
    page.keyboard.type("cpu")
    found = page.locator(".entities a:visible")
    expect(found).to_contain_text([MARKUP])
    found.click()
    expect(page.locator("h1:visible")).to_have_text(MARKUP)
    for fact in ("+0.50", "90%", "residuals depend on each other", "set aside: constant", "0.912", "0.123"):
        expect(page.locator(":target")).to_contain_text(fact)
    assert page.locator("img").count() == 0
    page.get_by_role("link", name="All entities").click()
    expect(page.locator("h1:visible")).to_have_text("Who depends on whom")


def test_a_large_graph_is_small_and_still_opens_every_entity(page, tmp_path):
    names = tuple(samples.series("cpu", name) for name in (*(f"s{n}" for n in range(100, 350)), MARKUP))
    edges = [Edge(one, names[n - back], weight=0.25) for n, one in enumerate(names) for back in range(1, 9)]
    html = render_graph(Graph("pc", names, tuple(edges)), "html")
    assert len(html) < 150 * len(edges)
    (tmp_path / "page.html").write_text(html, encoding="utf-8")
    page.goto((tmp_path / "page.html").as_uri() + "#entity-250")
    expect(page.locator("h1:visible")).to_have_text("s349")
    expect(page.locator(":target tbody tr")).to_have_count(16)
    page.locator(":target table").get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1:visible")).to_have_text(MARKUP)
    page.locator(":target .box:not(.focus)").first.hover()
    expect(page.locator(":target path.connection:not(.faded)")).to_have_count(1)
    assert page.locator("img").count() == 0
    page.get_by_role("link", name="All entities").click()
    expect(page.locator("h1:visible")).to_have_text("Causal graph")
