"""One service of the shop: `python -m lab.demo.service ADDRESS [CALLEE_ADDRESS=SHARE ...]`.

It exports only its own standard metrics, so who calls whom must be learned from the numbers.
"""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import prometheus_client

from lab.demo.client import get

REQUESTS = prometheus_client.Counter("http_requests", "Requests answered.", ["code"])
DURATION = prometheus_client.Histogram("http_request_duration_seconds", "Time to answer a request.")

USUAL_WORK_SECONDS = 0.008


class Service:
    def __init__(self, address: str, callees: dict[str, float]) -> None:
        self.address = address
        self.callees = callees
        self.fault = ""
        # With one worker requests queue, so load moves latency as it does in production.
        self.worker = ThreadPoolExecutor(1)

    def answer(self) -> HTTPStatus:
        self.worker.submit(self._work).result()
        if self.fault == "slow":
            time.sleep(random.uniform(0.3, 0.5))
        for callee, share in self.callees.items():
            if random.random() < share and not get(callee):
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


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    service: Service

    def do_GET(self) -> None:
        if self.path == "/metrics":
            self._reply(HTTPStatus.OK, prometheus_client.generate_latest())
            return
        with DURATION.time():
            status = self.service.answer()
        REQUESTS.labels(status.value).inc()
        self._reply(status)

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
    callees = {callee: float(share) for callee, share in (call.split("=") for call in calls)}
    Handler.service = Service(address, callees)
    host, port = address.split(":")
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer((host, int(port)), Handler).serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
