"""The calls of Prometheus's HTTP API that the connector uses."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Generic, TypeVar

import msgspec
from prometheus_api_client.prometheus_connect import PrometheusConnect

from connectors.errors import SourceError
from connectors.prometheus.matrix import Grid, Matrix, RawSeries, join, to_matrix
from connectors.prometheus.session import CONNECTIONS, Refused, Session, Unavailable, one_line
from connectors.prometheus.settings import PrometheusSettings

T = TypeVar("T")

MAX_POINTS = 11_000  # per series and request
_SAMPLES_AT_ONCE = 250_000  # keeps an answer near 8 MB, on both sides
_MAX_PARTS = 200
_TOO_LARGE = re.compile(
    r"too many (samples|points)|maximum resolution|maxSamples|not enough memory|max-chunk|query-length"
)


class Sample(msgspec.Struct):
    metric: dict[str, str]
    value: tuple[float, str] = (0.0, "NaN")
    values: list[tuple[float, Any]] = []
    histograms: list[tuple[float, Any]] = []


class Alert(msgspec.Struct):
    labels: dict[str, str] = {}


class Rule(msgspec.Struct):
    name: str = ""
    query: str = ""
    type: str = "alerting"
    labels: dict[str, str] | None = None
    alerts: list[Alert] | None = None


class _Group(msgspec.Struct):
    rules: list[Rule] | None = None


class _Groups(msgspec.Struct):
    groups: list[_Group] | None = None


class _Result(msgspec.Struct, Generic[T], rename="camel"):
    result_type: str
    result: T


class _Answer(msgspec.Struct, Generic[T], rename="camel"):
    data: T
    warnings: list[str] | None = None
    is_partial: bool = False  # VictoriaMetrics' cluster version


class Client:
    """prometheus-api-client lists names. Queries only share its session: they need bodies and warnings."""

    def __init__(self, settings: PrometheusSettings) -> None:
        self.session = Session(settings)
        self._settings = settings
        self._library = PrometheusConnect(settings.address, session=self.session, retry=0)

    def is_victoria_metrics(self) -> bool:
        """It alone answers a number with a vector. Also the cheapest proof that the server works."""
        timeout = min(self._settings.timeout, 5.0)
        return self._ask("query", _Result[Any], {"query": "1"}, timeout).data.result_type == "vector"

    def names(self, start: float, end: float) -> tuple[frozenset[str], frozenset[str]]:
        """Of metrics, and of labels."""
        between = {"start": int(start), "end": int(end) + 1}
        try:
            metrics, labels = self._library.all_metrics(between), self._library.get_label_names(between)
            return frozenset(metrics or ()), frozenset(labels or ())
        except (ValueError, KeyError, TypeError) as error:
            raise self._foreign() from error

    def instant(self, query: str, time: float) -> list[Sample]:
        form = {"query": query, "time": f"{time:.3f}"}
        return self._ask("query", _Result[list[Sample] | None], form).data.result or []

    def count(self, query: str, time: float) -> int:
        """Cheap at one instant, and it keeps a far too large answer from being fetched at all."""
        try:
            counted = self.instant(f"count({query}\n)", time)
        except Refused:  # a number, or a wrong query, which the server explains better without the count
            return 0
        return int(float(counted[0].value[1])) if counted else 0

    def is_alive(self) -> bool:
        try:
            self.is_victoria_metrics()
        except SourceError:
            return False
        return True

    def range(self, query: str, grid: Grid, series: int = 1) -> Matrix:
        """Asks in parts that suit the expected `series`, and in smaller ones if the server insists."""
        size = max(1, min(MAX_POINTS, _SAMPLES_AT_ONCE // max(series, 1)))
        if grid.size <= size:
            return self._shrinking(query, grid)
        parts = [grid.part(offset, size) for offset in range(0, grid.size, size)]
        # One part is decoded while the server works on the next.
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            return join(list(pool.map(partial(self._shrinking, query), parts)))

    def alert_rules(self) -> list[Rule]:
        groups = self._ask("rules?type=alert", _Groups).data.groups or []
        return [rule for group in groups for rule in group.rules or [] if rule.type == "alerting"]

    def _shrinking(self, query: str, grid: Grid) -> Matrix:
        parts, done, size = [], 0, grid.size
        while done < grid.size:
            try:
                parts.append(self._range(query, grid.part(done, size)))
                done += size
            except Refused as error:
                size //= 2
                if not _TOO_LARGE.search(str(error)) or size * _MAX_PARTS < grid.size:
                    raise
        return join(parts)

    def _range(self, query: str, grid: Grid) -> Matrix:
        form = {
            "query": query,
            "start": f"{grid.start:.3f}",
            "end": f"{grid.end:.3f}",
            "step": f"{grid.step:g}",
        }
        answer = self._ask("query_range", _Result[list[RawSeries] | None], form)
        # Some versions list harmless hints, such as "might not be a counter", among the warnings.
        warnings = [one_line(text) for text in answer.warnings or [] if not text.startswith("PromQL info")]
        if answer.is_partial:
            warnings.append("some storage nodes did not answer")
        try:
            return to_matrix(answer.data.result or [], grid, tuple(warnings))
        except (msgspec.MsgspecError, IndexError) as error:
            raise self._foreign() from error

    def _ask(
        self, path: str, shape: type[T], form: dict[str, str] | None = None, timeout: float | None = None
    ) -> _Answer[T]:
        if form:
            form = {
                **form,
                "timeout": f"{timeout or self._settings.timeout:g}",
                "nocache": "1",  # or VictoriaMetrics moves the grid
                "max_source_resolution": "0",  # or Thanos may answer from downsampled data
            }
        url = f"{self._settings.address}/api/v1/{path}"
        body = self.session.request("POST" if form else "GET", url, data=form, timeout=timeout).content
        try:
            return msgspec.json.decode(body, type=_Answer[shape])  # type: ignore[valid-type]
        except msgspec.MsgspecError as error:
            raise self._foreign() from error

    def _foreign(self) -> Unavailable:
        return Unavailable(f"{self._settings.address} sent JSON that is not Prometheus's. Check the URL.")
