"""What the Flask applications share: their server, and the timing of their databases and caches."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import waitress
from flask import Flask, Response, request
from prometheus_client import Counter, Histogram, Info
from prometheus_flask_exporter import PrometheusMetrics

from lab.apps.knobs import KNOBS, SETTINGS, VERSION

_QUERIES = Histogram("db_query_duration_seconds", "Time of a query.", ["query"])
_QUERY_ERRORS = Counter("db_query_errors", "Queries that failed.")
_CACHE_TIME = Histogram("cache_request_duration_seconds", "Time of a look-up in the cache.")
_CACHE_RESULTS = Counter("cache_requests", "Look-ups in the cache.", ["result"])


def create_app(name: str) -> Flask:
    app = Flask(name)
    PrometheusMetrics(app, group_by="endpoint", excluded_paths=["/knobs", "/health"])
    Info(f"{name}_build", "The running version.").info({"version": VERSION})

    @app.put("/knobs")
    def turn() -> str:
        KNOBS.turn(request.get_json())
        return ""

    @app.get("/health")
    def health() -> str:
        return ""

    return app


def serve(app: Flask) -> None:
    if SETTINGS.get("logs"):
        logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
        app.after_request(_log_request)
    else:
        logging.disable()  # an outage would write a traceback for every request
    waitress.serve(app, host=SETTINGS["ip"], port=SETTINGS["port"], threads=48, connection_limit=500)


def _log_request(response: Response) -> Response:
    logging.getLogger("access").info("%s %s %s", request.method, request.path, response.status_code)
    return response


@contextmanager
def timed_query(name: str) -> Iterator[None]:
    with _QUERIES.labels(name).time(), _QUERY_ERRORS.count_exceptions():
        yield


def cached(look_up: Callable[[], object], compute: Callable[[], object], store: Callable[[], object]) -> None:
    """Look a value up, and compute and store it on a miss. If the cache fails, the value is only computed."""
    try:
        with _CACHE_TIME.time():
            result = "hit" if look_up() else "miss"
    except Exception:  # each client library has errors of its own
        result = "error"
    _CACHE_RESULTS.labels(result).inc()
    if result != "hit":
        compute()
    if result == "miss":
        store()
