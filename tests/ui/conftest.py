import pytest
from playwright.sync_api import expect

from tests.ui.shop import serving

expect.set_options(timeout=30_000)


@pytest.fixture
def page(browser):
    """Fails the test on a console error, a dialog, or a request that leaves the page's own server."""
    faults, hosts = [], set()

    def note(message):
        # Chromium also logs every answer of 400 and above, which some tests ask for.
        if message.type in ("error", "warning") and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(permissions=permissions, ignore_https_errors=True) as context:
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
        yield page
    assert faults == []
    assert len(hosts) == 1


@pytest.fixture
def daemon(tmp_path, monkeypatch):
    monkeypatch.delenv("RCA_AGENT_TOKEN", raising=False)
    with serving(tmp_path / "data") as daemon:
        yield daemon


@pytest.fixture
def look_again(page):
    """Spares the wait for an open page's next look at the daemon."""
    return lambda: page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
