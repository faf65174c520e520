"""Every page of the daemon, on a simulated fleet in a real Prometheus, and the size of the HTML report."""

import gc
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

import requests
import uvicorn
from playwright.sync_api import Page

from benchmarks.daemon_fleet import fleet
from benchmarks.daemon_speed import CACHE
from benchmarks.measure import Row, main, seconds
from lab.browser import chromium
from lab.programs import MissingProgram
from rca_agent.config import load_config
from rca_agent.daemon.incident import Alert, Delivery, Finding, fingerprint_of, utc
from rca_agent.daemon.interfaces.http import create_app
from rca_agent.daemon.service import Service
from rca_agent.daemon.store import work
from rca_agent.daemon.store.answer_writer import AnswerWriter
from rca_agent.report.model import Report
from rca_agent.report.render import render

ANSWER_WITHIN = 0.2
_VISITS = 3
_PAINTED = "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def run(quick: bool) -> Iterator[Row]:
    """Times each page's slowest answer, which is usually the first after a start or a relearn."""
    series, incidents = (200, 300) if quick else (20_000, 2000)
    with fleet(series, CACHE) as (case, prometheus), tempfile.TemporaryDirectory() as folder:
        # A page's cost depends on the number of series, and a short window is filled sooner.
        config = load_config(None, prometheus, data_dir=folder, window="1h")
        with closing(Service(config, clock=lambda: case.now)) as service:
            service.start()  # with a worker, so that learning fills no cache of this process
            service.collect()
            service.learn()
            analysis = service.ask(case.alerting)
            report = service.store.analyses.get(analysis)
            _add_incidents(service, report, range(incidents))
            service.confirm("2", report.causes[0].entity)
            size = f"{len(service.series()):,} series, {incidents:,} incidents"
            pages = _pages(report.causes[0].entity, analysis)
            with _serving(service) as url:
                gc.freeze()  # as `rca-agent serve` does
                service.prepare_pages()  # as its schedule does, within seconds of a start or a relearn
                for path, proof in pages.items():
                    yield _answered(url, path, proof, size)
                try:
                    with chromium() as browser:
                        page = browser.new_page(base_url=url)
                        for path in (path for path in pages if "banner" not in path and "format" not in path):
                            yield Row(
                                f"Draw {path} in Chromium", seconds(partial(_draw, page, path), repeats=1)
                            )
                except MissingProgram as missing:
                    yield Row("Draw the pages", None, note=str(missing))
    megabytes = len(render(report, "html").encode()) / 1e6
    yield Row("Size of the HTML report", megabytes, "MB", goal="under 1 MB", met=megabytes < 1)


def _pages(entity: str, analysis: str) -> dict[str, str]:
    """Each page's path, with a text that shows that the page has its content."""
    return {
        "/login": "Sign in",
        "/": 'href="/incidents/',
        "/?q=team-0-": 'href="/incidents/1"',
        "/incidents/1": 'class="chart"',
        "/incidents/2": "The cause was",
        "/incidents/1?format=html": 'class="chart"',
        "/incidents/1/banner": "data-version",
        "/alerts?alertname=NotSentYet": "Waiting for the alert",
        "/why": 'name="series"',
        f"/why/{analysis}": 'class="chart"',
        "/graph": 'class="box',
        f"/graph?entity={entity}": "Learned edges",
        "/graph/banner": "data-version",
        "/banner": 'id="banner"',
        "/status": "Background work",  # last, since it starts a survey of the sources in the background
    }


def _answered(url: str, path: str, proof: str, size: str) -> Row:
    def visit() -> None:
        assert proof in requests.get(url + path, timeout=60).text, f"{path} did not show {proof}"

    times = [seconds(visit, repeats=1, warm_up=False) for _ in range(_VISITS)]
    goal, note = f"under {ANSWER_WITHIN} s", f"the quickest of {_VISITS} took {min(times):.3f} s"
    return Row(f"GET {path}, {size}", max(times), goal=goal, met=max(times) < ANSWER_WITHIN, note=note)


def _draw(page: Page, path: str) -> None:
    page.goto(path)
    page.evaluate(_PAINTED)


def _add_incidents(service: Service, report: Report, numbers: range) -> None:
    for number in numbers:
        labels = {"alertname": "Slow", "cluster": f"team-{number}-prod"}  # so that none merge
        start = report.at.timestamp() - 60
        alert = Alert(fingerprint_of(labels), "resolved", labels, utc(start), utc(start + 30))
        service.receive(Delivery([alert]))
        with service.store.database.write() as db:
            writer = AnswerWriter(db, service.config.daemon.incidents, service.clock())
            writer.save(number + 1, [Finding(report, {number + 1: ""}, "full")])
            work.cancel(db, "answer", number + 1)  # as the responder does once it has answered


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
