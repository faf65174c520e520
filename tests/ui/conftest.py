import pytest


@pytest.fixture
def page(browser):
    """Fails the test on a console error, a dialog, or a request that leaves the page's own server."""
    faults, hosts = [], set()
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.on(
            "console", lambda message: message.type in ("error", "warning") and faults.append(message.text)
        )
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
        yield page
    assert faults == []
    assert len(hosts) == 1
