"""The calls of Prometheus's HTTP API that the connector uses."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

import msgspec
from prometheus_api_client.prometheus_connect import PrometheusConnect
from promql_parser import parse_duration

from connectors.errors import SourceError
from connectors.http.errors import NoSuchEndpoint, Refused, TooLarge, Unavailable, one_line
from connectors.names import quote
from connectors.prometheus.api.matrix import Grid, Matrix, RawSeries, join, labels_of, stack, to_matrix
from connectors.prometheus.api.session import CONNECTIONS, Session
from connectors.prometheus.api.splitting import QuerySplitter
from connectors.prometheus.settings import ServerSettings

T = TypeVar("T")

MAX_POINTS = 11_000  # per series and request
_SAMPLES_AT_ONCE = 250_000  # keeps a response near 8 MB, for the server's memory and ours
_MAX_PARTS = 200
_LOOK_BACK = 600
# Azure refuses a range of 48 hours at steps under a minute, and any of 32 days including its range selectors.
_FINE_SPAN, _ANY_SPAN = 47 * 3600, 24 * 86_400
_PROBE = 'scalar(up{job="rca-agent-probe"})'  # Azure requires a metric in every query


_Names: Any = list[str] | None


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
    health: str | None = None


class _Metadata(msgspec.Struct):
    type: str = "unknown"


_Types: Any = dict[str, list[_Metadata]] | None


class _Group(msgspec.Struct):
    rules: list[Rule] | None = None


class _Groups(msgspec.Struct):
    groups: list[_Group] | None = None


class _Target(msgspec.Struct, rename="camel"):
    labels: dict[str, str] = {}
    scrape_interval: str = ""


class _Targets(msgspec.Struct, rename="camel"):
    active_targets: list[_Target] | None = None


class _Result(msgspec.Struct, Generic[T], rename="camel"):
    result_type: str
    result: T


class _Response(msgspec.Struct, Generic[T], rename="camel"):
    data: T
    warnings: list[str] | None = None
    is_partial: bool = False  # VictoriaMetrics' cluster version


class _CaseInsensitiveNames(frozenset[str]):
    """Metric names. Azure ignores case, and may list a name in another case than its exporter's."""

    @cached_property
    def _folded(self) -> frozenset[str]:
        return frozenset(map(str.lower, self))

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or (isinstance(name, str) and name.lower() in self._folded)


class _AnyLabel(frozenset[str]):
    """The labels of a store that cannot list them.

    It contains every name, as grouping by an absent label is harmless.
    """

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.isidentifier()


class Client:
    """Uses only what all compatible stores document, so that it need not know which one it talks to.

    prometheus-api-client lists the metric names. Queries only share its session, since they need POST bodies
    and warnings.
    """

    def __init__(self, settings: ServerSettings) -> None:
        self.session = Session(settings)
        self._settings = settings
        self._short_timeout = min(settings.timeout, 5.0)  # for requests that an alert must not wait long for
        self._library = PrometheusConnect(settings.address, session=self.session, retry=0)
        self._splitter = QuerySplitter(self._label_values)
        self._victoria: bool | None = None
        self._lists_labels = True

    def is_victoria_metrics(self) -> bool:
        """Only VictoriaMetrics answers a scalar with a vector. This is also the cheapest health check."""
        answer = self._query("query", _Result[Any], {"query": _PROBE}, self._short_timeout)
        self._victoria = answer.data.result_type == "vector"
        return self._victoria

    def names(self, start: float, end: float) -> tuple[frozenset[str], frozenset[str]]:
        """Return the names of the metrics and of the labels.

        Test them with `in`, which allows for each store's quirks.
        """
        between = _between(start, end)
        try:
            metrics = _CaseInsensitiveNames(self._library.all_metrics(between) or ())
        except (ValueError, KeyError, TypeError) as error:
            raise self._not_prometheus() from error
        if self._lists_labels:
            try:
                return metrics, frozenset(self._request("labels", _Names, between).data or ())
            except NoSuchEndpoint:
                self._lists_labels = False
        return metrics, _AnyLabel()

    def instant(self, query: str, time: float) -> list[Sample]:
        def ask(part: str) -> list[Sample]:
            form = {"query": part, "time": str(int(time))}  # some stores have nothing between two seconds
            return self._query("query", _Result[list[Sample] | None], form).data.result or []

        parts = self._splitter.answers(query, ask, time, time)
        return [sample for owns, samples in parts for sample in samples if not owns or owns(sample.metric)]

    def count(self, query: str, time: float) -> int:
        """Count a query's series at one time.

        This is cheap, and avoids fetching a result that is far too large.
        """
        try:
            counted = self.instant(f"count({query}\n)", time)
        except Refused:  # a scalar, or an invalid query whose error is clearer without the count
            return 0
        return int(float(counted[0].value[1])) if counted else 0

    def is_alive(self) -> bool:
        try:
            self.is_victoria_metrics()
        except SourceError:
            return False
        return True

    def range(self, query: str, grid: Grid, series: int = 1) -> Matrix:
        """Run a range query in parts sized for the expected number of `series`, or smaller if the server
        refuses.
        """
        span = _FINE_SPAN if grid.step < 60 else _ANY_SPAN
        size = max(1, min(MAX_POINTS, _SAMPLES_AT_ONCE // max(series, 1), int(span / grid.step)))
        if grid.size <= size:
            return self._range_split_by_series(query, grid)
        parts = [grid.part(offset, size) for offset in range(0, grid.size, size)]
        # One part is decoded while the server works on the next.
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            return join(list(pool.map(partial(self._range_split_by_series, query), parts)))

    def rules(self) -> list[Rule]:
        """Return the recording and alerting rules. Google's and Azure's stores list none."""
        try:
            groups = self._request("rules", _Groups).data.groups or []
        except NoSuchEndpoint:
            return []
        return [rule for group in groups for rule in group.rules or []]

    def metric_types(self) -> dict[str, str]:
        """Return the type of each metric on which all targets agree. Some stores keep no such metadata."""
        try:
            listed = self._request("metadata", _Types).data or {}
        except (NoSuchEndpoint, Refused):
            return {}
        return {name: own[0].type for name, own in listed.items() if len({each.type for each in own}) == 1}

    def scrape_intervals(self) -> dict[str, float]:
        """Return the shortest interval that is set for a target of each job. The reply can be large."""
        intervals: dict[str, float] = {}
        listed = self._request("targets?state=active", _Targets, timeout=self._short_timeout)
        for target in listed.data.active_targets or []:
            job = target.labels.get("job", "")
            with suppress(ValueError):  # some stores leave the interval out
                seconds = parse_duration(target.scrape_interval).total_seconds()
                intervals[job] = min(seconds, intervals.get(job, seconds))
        return intervals

    def alert_rules(self) -> list[Rule]:
        return [rule for rule in self.rules() if rule.type == "alerting"]

    def _label_values(self, label: str, metric: str, start: float, end: float) -> list[str]:
        query = urlencode({"match[]": f"{{__name__={quote(metric)}}}", **_between(start - _LOOK_BACK, end)})
        return self._request(f"label/{label}/values?{query}", _Names).data or []

    def _range_split_by_series(self, query: str, grid: Grid) -> Matrix:
        parts = self._splitter.answers(
            query, partial(self._range_split_by_time, grid=grid), grid.start, grid.end
        )
        return stack(
            [
                matrix.only([owns(labels_of(key)) for key in matrix.keys]) if owns else matrix
                for owns, matrix in parts
            ]
        )

    def _range_split_by_time(self, query: str, grid: Grid) -> Matrix:
        parts, done, size = [], 0, grid.size
        while done < grid.size:
            try:
                parts.append(self._range(query, grid.part(done, size)))
                done += size
            except TooLarge:
                size //= 2
                if size * _MAX_PARTS < grid.size:
                    raise
        return join(parts)

    def _range(self, query: str, grid: Grid) -> Matrix:
        times = {"start": grid.start, "end": grid.end, "step": grid.step}
        form = {"query": query} | {name: f"{time:.3f}".removesuffix(".000") for name, time in times.items()}
        if self._victoria or (self._victoria is None and self.is_victoria_metrics()):
            form["nocache"] = "1"  # otherwise it shifts the times; Google refuses unknown parameters
        answer = self._query("query_range", _Result[list[RawSeries] | None], form)
        # Some versions list harmless hints, such as "might not be a counter", among the warnings.
        warnings = [one_line(text) for text in answer.warnings or [] if not text.startswith("PromQL info")]
        if answer.is_partial:
            warnings.append("some storage nodes did not answer")
        try:
            return to_matrix(answer.data.result or [], grid, tuple(warnings))
        except (ValueError, IndexError) as error:
            raise self._not_prometheus() from error

    def _query(
        self, path: str, shape: type[T], form: dict[str, str], timeout: float | None = None
    ) -> _Response[T]:
        limit = f"{math.ceil(timeout or self._settings.timeout)}s"
        return self._request(path, shape, {**form, "timeout": limit}, timeout)

    def _request(
        self, path: str, shape: type[T], form: dict[str, str] | None = None, timeout: float | None = None
    ) -> _Response[T]:
        url = f"{self._settings.address}/api/v1/{path}"
        body = self.session.request("POST" if form else "GET", url, data=form, timeout=timeout).content
        try:
            return msgspec.json.decode(body, type=_Response[shape])  # type: ignore[valid-type]
        except msgspec.MsgspecError as error:
            raise self._not_prometheus() from error

    def _not_prometheus(self) -> Unavailable:
        return Unavailable(f"{self._settings.address} sent JSON that is not Prometheus's. Check the URL.")


def _between(start: float, end: float) -> dict[str, str]:
    return {"start": str(int(start)), "end": str(int(end) + 1)}
