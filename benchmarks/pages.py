"""The web pages in a real browser, and the size of the HTML report."""

import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

import uvicorn
from playwright.sync_api import Page

import rca_agent
from benchmarks.measure import Row, main, seconds
from benchmarks.simulator import simulate
from connectors.protocol import Batch
from connectors.replay import Replay
from connectors.sources import Sources
from lab.browser import chromium
from lab.programs import MissingProgram
from rca_agent.config import load_config
from rca_agent.daemon.http import create_app
from rca_agent.daemon.incident import Alert, Delivery, Finding, fingerprint_of, utc
from rca_agent.daemon.service import Service
from rca_agent.daemon.store.answer_writer import AnswerWriter
from rca_agent.report.model import Report
from rca_agent.report.render import FORMATS, render

DRAWN_WITHIN = 0.5
FEW = 100
_PAINTED = "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def run(quick: bool) -> Iterator[Row]:
    """Times pages from the request until Chromium has painted them, and each format of a report."""
    series, many = (200, 300) if quick else (2000, 10_000)
    world = simulate("two_causes", series=series, rows=720)
    context = replace(world.context, calls=tuple(world.topology))
    report = rca_agent.analyze(world.frame, world.target, context=context)
    for format in FORMATS:
        yield Row(
            f"Render a report on {series:,} series as {format}", seconds(partial(render, report, format))
        )
    size = len(render(report, "html").encode()) / 1e6
    yield Row(f"HTML report on {series:,} series", size, "MB", goal="under 1 MB", met=size < 1)

    sources = Sources([("simulation", Replay(Batch(world.frame, context)))])
    with tempfile.TemporaryDirectory() as folder:
        service = Service(load_config(data_dir=folder), sources, clock=report.at.timestamp)
        try:
            with closing(service), chromium() as browser, _serving(service) as url:
                yield from _pages(browser.new_page(base_url=url), service, report, many)
        except MissingProgram as missing:
            yield Row("Draw the pages", None, note=str(missing))


def _pages(page: Page, service: Service, report: Report, many: int) -> Iterator[Row]:
    def drawn(task: str, path: str, proof: str) -> Row:
        def visit() -> None:
            page.goto(path)
            page.evaluate(_PAINTED)

        time = seconds(visit, repeats=5)
        assert page.locator(proof).count(), f"{path} did not show {proof}"
        return Row(f"Draw {task}", time, goal=f"under {DRAWN_WITHIN} s", met=time < DRAWN_WITHIN)

    service.collect()
    service.learn()
    _add_incidents(service, report, range(FEW))
    yield drawn(f"the list, {FEW} incidents", "/", ".incidents")
    _add_incidents(service, report, range(FEW, many))
    assert sum(service.store.counts().values()) == many
    yield drawn(f"the list, {many:,} incidents", "/", ".incidents")
    yield drawn(f"a search for the oldest of {many:,} incidents", "/?q=team-0-", ".incidents")
    yield drawn(f"an incident, one of {many:,}", f"/incidents/{many}", ".chain .chart")
    yield drawn(f"the graph of {len(service.series()):,} series", "/graph", ".box")
    yield drawn("one entity of that graph", f"/graph?entity={report.causes[0].entity}", ".box.focus")
    yield drawn("the question form", "/why", "[name=series]")


def _add_incidents(service: Service, report: Report, numbers: range) -> None:
    for number in numbers:
        labels = {"alertname": "Slow", "cluster": f"team-{number}-prod"}  # so that none merge
        start = report.at.timestamp() - 60
        alert = Alert(fingerprint_of(labels), "resolved", labels, utc(start), utc(start + 30))
        service.receive(Delivery([alert]))
        with service.store.database.write() as db:
            writer = AnswerWriter(db, service.config.daemon.incidents, service.clock())
            writer.save(number + 1, [Finding(report, {number + 1: ""}, "full")])


@contextmanager
def _serving(service: Service) -> Iterator[str]:
    server = uvicorn.Server(uvicorn.Config(create_app(service), log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


if __name__ == "__main__":
    main(run)
