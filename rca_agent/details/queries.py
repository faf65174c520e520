"""The Prometheus queries behind details. They use their own connections, so they delay no first answer."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import promql_parser as ast

from connectors.arrays import Floats
from connectors.errors import InputError
from connectors.names import format_series, parse_series, quote
from connectors.pods import pods_like
from connectors.prometheus import promql
from connectors.prometheus.api.client import Client
from connectors.prometheus.api.matrix import Grid
from connectors.prometheus.settings import PrometheusSettings
from rca_agent.details.parts import Breakdown, Values
from rca_agent.details.terms import terms_of
from rca_agent.report.details import Move, Span

MAX_SERIES = 5000  # of one breakdown
_MAX_REPLICAS, _MAX_ROWS, _MAX_ALTERNATIVES = 200, 240, 4
_TIMEOUT = 10.0  # seconds for one query
_REPLICA_LABELS, _OWNER_LABELS = ("pod", "instance"), ("service", "server", "node")


class TooManySeries(InputError):
    pass


class DetailQueries:
    """`columns` are the names of the window's series, among which a series' replicas are looked up."""

    def __init__(self, sources: Sequence[object], columns: Iterable[str], step: float) -> None:
        self.servers = [source for source in sources if isinstance(source, PrometheusSettings)]
        self._columns, self._step = columns, max(1, round(step))
        self._clients: dict[int, Client] = {}

    def replicas(self, series: str) -> list[str]:
        """Returns the series that differ from this one only in their pod or instance."""
        shared = _without_replica(series)
        if (owner := next((shared[label] for label in _OWNER_LABELS if label in shared), None)) is None:
            return []  # the instance is the entity itself
        named, alike = quote(owner), self._by_metric.get(series.partition("{")[0], ())
        return [name for name in alike if named in name and _without_replica(name) == shared]

    def break_down(self, move: Move, baseline: Span, incident: Span) -> Breakdown | None:
        """Reads the series that the move's query adds up, in the baseline and in the incident."""
        if (client := self._client(move)) is None:
            return None
        for terms in terms_of(self._of_all_replicas(move))[:_MAX_ALTERNATIVES]:
            queries = _within_limit(
                client, [terms.numerator, *filter(None, [terms.denominator])], incident[1]
            )
            values = partial(self._values, client, total=terms.denominator is not None)
            numerator, *denominator = [
                (values(query, baseline), values(query, incident)) for query in queries
            ]
            if any(numerator):
                return Breakdown(terms, numerator, *denominator)
        return None

    def fetch(self, move: Move, span: Span) -> tuple[Floats, Floats] | None:
        """Returns the times (rows,) and the values (replicas, rows) of the move's series."""
        if (client := self._client(move)) is None:
            return None
        grid = Grid.within(*span, self._step * math.ceil((span[1] - span[0]) / _MAX_ROWS / self._step))
        matrix = client.range(f"topk({_MAX_REPLICAS}, {self._of_all_replicas(move)}\n)", grid)
        return (grid.times(), matrix.values) if matrix.keys else None

    def _values(self, client: Client, term: str, span: Span, total: bool) -> Values:
        """Has the server reduce each series to one number, which keeps the response small."""
        step, over = self._step, f"({term})[{math.ceil(span[1] - span[0]) + 1}s:{self._step}s]"
        reduced = f"sum_over_time({over}) * {step}" if total else f"avg_over_time({over})"
        samples = client.instant(f"topk({2 * MAX_SERIES}, {reduced})", span[1])
        return {format_series("", sample.metric): float(sample.value[1]) for sample in samples}

    def _of_all_replicas(self, move: Move) -> str:
        """Widens the move's query to all replicas, including earlier pods, which had other names."""
        query, own = move.origin.query, parse_series(move.series)[1]
        expression = promql.parse(query) if promql.is_within_limits(query) else None
        label = next((label for label in _REPLICA_LABELS if label in own), None)
        if expression is None or label is None:
            return query
        names = {own[label], *(parse_series(name)[1].get(label, "") for name in self.replicas(move.series))}
        pattern = "|".join(
            sorted({(pods_like if label == "pod" else re.escape)(name) for name in names if name})
        )
        for selector in promql.selectors(expression):
            selector.matchers = ast.Matchers(
                [
                    ast.Matcher(ast.MatchOp.Re, each.name, pattern)
                    if each.op == ast.MatchOp.Equal and each.value == own[label] and label in each.name
                    else each
                    for each in selector.matchers.matchers
                ]
            )
        return promql.to_text(expression)

    def _client(self, move: Move) -> Client | None:
        """Finds the move's server. Tenants of one store share an address, and differ in their cluster."""
        cluster = parse_series(move.series)[1].get("cluster")
        fitting = [at for at, server in enumerate(self.servers) if server.address == move.origin.url]
        if (at := min(fitting, key=lambda at: self.servers[at].cluster != cluster, default=None)) is None:
            return None
        if at not in self._clients:
            server = self.servers[at]
            self._clients[at] = Client(server.model_copy(update={"timeout": min(server.timeout, _TIMEOUT)}))
        return self._clients[at]

    @cached_property
    def _by_metric(self) -> dict[str, list[str]]:
        by_metric = defaultdict(list)
        for name in self._columns:
            by_metric[name.partition("{")[0]].append(name)
        return by_metric


def _within_limit(client: Client, terms: list[str], time: float) -> list[str]:
    """If the terms have too many series, sums over the replicas, which then cannot be told apart."""
    for queries in (terms, [f"sum without({', '.join(_REPLICA_LABELS)})({term})" for term in terms]):
        if client.count(queries[-1], time) <= MAX_SERIES:
            return queries
    raise TooManySeries(f"its series adds up more than {MAX_SERIES:,} others.")


def _without_replica(series: str) -> dict[str, str]:
    return {name: value for name, value in parse_series(series)[1].items() if name not in _REPLICA_LABELS}
