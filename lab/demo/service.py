"""One service of the shop: `python -m lab.demo.service ADDRESS [CALLEE=ADDRESS=SHARE ...]`.

It exports only its own standard metrics, so who calls whom must be learned from the numbers.
"""

import hashlib
import logging
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import prometheus_client

from lab.demo.client import call

REQUESTS = prometheus_client.Counter("http_requests", "Requests answered.", ["method", "handler", "code"])
DURATION = prometheus_client.Histogram(
    "http_request_duration_seconds", "Time to answer a request.", ["method", "handler"]
)
if sys.platform != "linux":  # prometheus_client reads a process's CPU time only from /proc
    prometheus_client.Gauge("process_cpu_seconds_total", "CPU time used.").set_function(time.process_time)

USUAL_WORK_SECONDS = 0.008
LOGGED_SHARE = 0.05  # of the requests


class Service:
    def __init__(self, address: str, callees: list[tuple[str, str, float]]) -> None:
        self.address = address
        self.callees = callees
        self.fault = ""
        # With one worker requests queue, so load moves latency as it does in production.
        self.worker = ThreadPoolExecutor(1)
        self.writing = threading.Lock()

    def answer(self, method: str) -> HTTPStatus:
        self.worker.submit(self._work).result()
        if self.fault == "slow":
            time.sleep(random.uniform(0.3, 0.5))
        if self.fault == "rescan" and method == "POST":
            self._rescan()
        for callee, address, share in self.callees:
            if random.random() < share and not call(callee, address):
                return HTTPStatus.BAD_GATEWAY
        return HTTPStatus.OK

    def _work(self) -> None:
        # The pace of its storage changes every two seconds, and is sometimes much slower than usual.
        pace = 0.4 + random.Random(f"{self.address} {time.time() // 2}").expovariate(1 / 0.6)
        time.sleep(USUAL_WORK_SECONDS * pace * random.uniform(0.5, 1.5))
        if self.fault == "cpu":
            until = time.thread_time() + 0.07
            while time.thread_time() < until:
                sum(range(1000))

    def _rescan(self) -> None:
        """Without its index, each write reads the whole journal. Reads go on meanwhile."""
        with self.writing:
            page, pages, until = bytes(2**20), 0, time.monotonic() + 0.17
            while time.monotonic() < until:
                hashlib.sha256(page)
                pages += 1
        account = random.randrange(10_000, 99_999)
        logging.warning(
            "index entries_by_account is missing, scanned %d pages for account %d", pages, account
        )


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    service: Service

    def do_GET(self) -> None:
        if self.path == "/metrics":
            self._reply(HTTPStatus.OK, prometheus_client.generate_latest())
            return
        with DURATION.labels(self.command, self.path).time():
            status = self.service.answer(self.command)
        REQUESTS.labels(self.command, self.path, status.value).inc()
        if random.random() < LOGGED_SHARE:
            logging.info("%s %s answered with %d", self.command, self.path, status)
        self._reply(status)

    do_POST = do_GET

    def do_PUT(self) -> None:
        """`PUT /fault/NAME` sets the fault, and `PUT /fault/` ends it."""
        self.service.fault = self.path.removeprefix("/fault/")
        self._reply(HTTPStatus.OK)

    def _reply(self, status: HTTPStatus, body: bytes = b"") -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if body:
            self.wfile.write(body)


def main(address: str, *calls: str) -> None:
    logging.basicConfig(level=logging.INFO, format="%(created).3f %(levelname)s %(message)s")
    callees = [(name, at, float(share)) for name, at, share in (each.split("=") for each in calls)]
    Handler.service = Service(address, callees)
    host, port = address.split(":")
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer((host, int(port)), Handler).serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
