"""Takes incident.png from the demo. Run it from the repository's root: `python -m docs.images.incident`."""

import sys
import tempfile
from pathlib import Path

from benchmarks.pages import chromium
from lab.process import Server, free_address

WIDTH = 1120


def main() -> None:
    address = free_address()
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "rca_agent", "demo", "--serve", "--listen", address]
        command += ["--html", f"{folder}/report.html"]
        with Server(command, address, "/-/ready", Path(folder, "log")) as demo, chromium() as browser:
            page = browser.new_page(viewport={"width": WIDTH, "height": 1000}, device_scale_factor=1.5)
            page.goto(f"{demo.url}/incidents/1")
            feedback = page.locator("#feedback").bounding_box()
            assert feedback
            top = {"x": 0, "y": 0, "width": WIDTH, "height": feedback["y"] + feedback["height"] + 14}
            page.screenshot(path=Path(__file__).with_suffix(".png"), clip=top)


if __name__ == "__main__":
    main()
