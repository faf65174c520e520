"""Takes incident.png from the demo. Run it from the repository's root: `python -m docs.images.incident`."""

import sys
import tempfile
from pathlib import Path

from lab.browser import chromium
from lab.process import Server, free_address

WIDTH = 1120


def main() -> None:
    address = free_address()
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "rca_agent", "demo", "--serve", "--listen", address]
        command += ["--html", f"{folder}/report.html"]
        with Server(command, address, "/-/ready", Path(folder, "log")) as demo, chromium() as browser:
            page = browser.new_page(viewport={"width": WIDTH, "height": 800})
            page.goto(f"{demo.url}/incidents/1")
            feedback = page.locator("#feedback").bounding_box()
            assert feedback
            page.set_viewport_size({"width": WIDTH, "height": round(feedback["y"]) - 1})
            page.screenshot(path=Path(__file__).with_suffix(".png"))


if __name__ == "__main__":
    main()
