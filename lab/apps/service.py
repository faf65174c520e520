"""A small service on aiohttp with OpenTelemetry's metrics: it works a little, and calls others."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

import aiohttp
import prometheus_client
from aiohttp import web
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.resources import Resource

from lab.apps.knobs import KNOBS, SETTINGS, VERSION

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10)
_MAX_QUEUE = 60


@dataclass(frozen=True)
class Call:
    callee: str
    share: float  # of the requests that make it
    times: int
    timeout: float
    retries: int
    optional: bool  # its failure does not fail the request


class Service:
    session: aiohttp.ClientSession

    def __init__(self) -> None:
        identity = {"service.name": SETTINGS["name"], "service.version": VERSION}
        provider = MeterProvider([PrometheusMetricReader()], Resource(identity))
        meter = provider.get_meter("http")
        self.served, self.called = (
            meter.create_histogram(
                f"http.{side}.request.duration", "s", explicit_bucket_boundaries_advisory=_BUCKETS
            )
            for side in ("server", "client")
        )
        self.active = meter.create_up_down_counter("http.server.active_requests", "{request}")
        self.calls = [Call(**call) for call in SETTINGS.get("calls", ())]
        self.workers, self.waiting = asyncio.Semaphore(SETTINGS["workers"]), 0

    async def connect(self, _: web.Application) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as self.session:
            yield

    async def handle(self, _: web.Request) -> web.Response:
        method, started = {"http.request.method": "GET"}, time.perf_counter()
        self.active.add(1, method)
        status = await self._answer()
        self.active.add(-1, method)
        outcome: dict[str, str | int] = {"http.route": "/", "http.response.status_code": status}
        self.served.record(time.perf_counter() - started, method | outcome | _error_type(status))
        return web.Response(status=status)

    async def _answer(self) -> int:
        if self.waiting >= _MAX_QUEUE:
            return 503
        self.waiting += 1
        async with self.workers:
            self.waiting -= 1
            await asyncio.sleep(KNOBS.work(SETTINGS["seconds"]))
        await asyncio.sleep(KNOBS.get("pause") * random.uniform(0.7, 1.3))  # holds no worker
        if KNOBS.fails():
            return 500
        calls = [call for call in self.calls if random.random() < call.share for _ in range(call.times)]
        if SETTINGS.get("parallel"):
            served = await asyncio.gather(*map(self._call, calls))
        else:
            served = [await self._call(call) for call in calls]
        return 200 if all(served) else 502

    async def _call(self, call: Call) -> bool:
        changed = KNOBS.get(call.callee, {})
        for _ in range(1 + changed.get("retries", call.retries)):
            address = changed.get("via", f"{call.callee}:8080")
            if await self._attempt(call.callee, address, changed.get("timeout", call.timeout)):
                return True
        return call.optional

    async def _attempt(self, callee: str, address: str, timeout: float) -> bool:
        started, status = time.perf_counter(), 0
        outcome: dict[str, str | int] = {}
        try:
            async with asyncio.timeout(timeout), self.session.get(f"http://{address}/") as response:
                status = response.status
                outcome = {"http.response.status_code": status, **_error_type(status)}
        except (aiohttp.ClientError, TimeoutError) as error:
            outcome = {"error.type": type(error).__name__}
        if SETTINGS.get("per_call_metrics"):
            peer: dict[str, str | int] = {
                "http.request.method": "GET",
                "server.address": callee,
                "server.port": 8080,
            }
            self.called.record(time.perf_counter() - started, peer | outcome)
        return status == 200


def _error_type(status: int) -> dict[str, str]:
    return {"error.type": str(status)} if status >= 500 else {}


async def _metrics(_: web.Request) -> web.Response:
    return web.Response(body=prometheus_client.generate_latest(), content_type="text/plain")


async def _turn(request: web.Request) -> web.Response:
    KNOBS.turn(await request.json())
    return web.Response()


def main() -> None:
    service, app = Service(), web.Application()
    app.cleanup_ctx.append(service.connect)
    app.add_routes([web.get("/", service.handle), web.get("/metrics", _metrics), web.put("/knobs", _turn)])
    web.run_app(app, host=SETTINGS["ip"], port=SETTINGS["port"], access_log=None, shutdown_timeout=0.5)


if __name__ == "__main__":
    main()
