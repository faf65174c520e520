"""All configured sources, read as one."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import TypeVar

import pandas as pd

from connectors.alerts import Firing, FiringAlert
from connectors.context import Context, Gap
from connectors.errors import InputError, RcaError, SourceError
from connectors.leads import Lead, SearchRequest, SearchResult
from connectors.plugins import PluginSettings, load_plugin
from connectors.prometheus.connector import Prometheus
from connectors.prometheus.settings import PrometheusSettings
from connectors.protocol import Batch, Connector
from connectors.survey import RuleRequest, RuleSurvey, SourceSurvey, Survey

T = TypeVar("T")


def connect(
    sources: Sequence[PrometheusSettings | PluginSettings], clock: Callable[[], float] = time.time
) -> "Sources":
    """Check the settings and create the connectors. No server is contacted yet."""
    if not sources:
        raise InputError(
            "no source of metrics. Pass --prometheus URL, or list one under sources in --config."
        )
    return Sources(
        [
            (each.address, Prometheus(each, clock))
            if isinstance(each, PrometheusSettings)
            else (each.type, load_plugin(each))
            for each in sources
        ]
    )


class Sources:
    """A `Connector` that works as long as one of its sources does. It is thread-safe."""

    def __init__(self, named: Sequence[tuple[str, Connector]]) -> None:
        self._named = named
        self._servers = [source for _, source in named if isinstance(source, Prometheus)]
        self._last_merge: tuple[list[Context], Context] = [], Context()

    def step(self) -> float:
        steps, _ = self._ask_all(lambda source: source.step())
        return min(step for _, step in steps)

    def delay(self) -> float:
        """Return how many seconds old a row must be before any source has it. No server is contacted."""
        return min(source.delay if isinstance(source, Prometheus) else 0.0 for _, source in self._named)

    def fetch(self, start: float, end: float, step: float) -> Batch:
        """Fetch from all sources.

        If two have the same series, the later one only fills the earlier one's gaps.
        """
        batches, failures = self._ask_all(lambda source: source.fetch(start, end, step))
        if len(self._named) == 1:
            return batches[0][1]
        frame = reduce(_fill, (batch.frame for _, batch in batches))
        gaps = [Gap(start, end, failure) for failure in failures]
        gaps += [gap for name, batch in batches for gap in _own_gaps(name, batch, frame, step)]
        contexts = [batch.context for _, batch in batches]
        changes = tuple(sorted({change for each in contexts for change in each.changes}))
        return Batch(frame, replace(self._merged(contexts), changes=changes, gaps=tuple(sorted(gaps))))

    def alerting_series(
        self, labels: Mapping[str, str], expression: str | None, start: float, end: float, step: float
    ) -> Batch | None:
        """Return the series behind an alert, without the rule's threshold, or None if it cannot be found.

        Without `expression`, the rule is looked up by the alert's name.
        """
        for server in self._servers_of(labels):
            with suppress(SourceError):
                if batch := server.alerting_series(labels, expression, start, end, step):
                    return batch
        return None

    def evaluate(self, query: str, start: float, end: float, step: float) -> Batch | None:
        """Return the series of a PromQL query from the first server that has any."""
        batches = self._ask_servers(lambda server: server.evaluate(query, start, end, step))
        return next(filter(None, batches), None)

    def firings(self, start: float, end: float, step: float, name: str | None = None) -> list[Firing]:
        """Return when alerts fired between two times: all alerts, or those called `name`."""
        found = self._ask_servers(lambda server: server.firings(start, end, step, name))
        return [firing for firings in found for firing in firings]

    @property
    def can_search(self) -> bool:
        return bool(self._servers)

    def search(self, search: SearchRequest) -> SearchResult:
        """Read the series of some entities that no profile reads.

        The limits apply to each server separately.
        """
        answers, failures = self._ask_all(
            lambda one: (
                one.search(search, self._servers.index(one))
                if isinstance(one, Prometheus)
                else SearchResult()
            )
        )
        found = [one for _, one in answers]
        return SearchResult(
            [candidate for one in found for candidate in one.candidates],
            sum(one.series for one in found),
            sum(one.left_out for one in found),
            " ".join(failures),
        )

    def read_leads(self, leads: Sequence[Lead], start: float, end: float, step: float) -> Batch:
        """Read each lead from the server on which it was found."""
        batches = [
            server.read_leads(own, start, end, step)
            for at, server in enumerate(self._servers)
            if (own := [lead for lead in leads if lead.source == at])
        ]
        frame = pd.concat([batch.frame for batch in batches], axis="columns")
        return Batch(frame, reduce(Context.over, (batch.context for batch in batches)))

    def scope(self, labels: Mapping[str, str]) -> dict[str, str]:
        """Return the labels by which fetched series name the entity of an alert. No server is contacted."""
        return max((server.scope(labels) for server in self._servers_of(labels)), key=len, default={})

    def firing_alerts(self, at: float | None = None) -> list[FiringAlert]:
        """Return the alerts that fire at `at`, by default now.

        They include silenced and inhibited alerts, which Alertmanager never delivers.
        """
        found = self._ask_servers(lambda server: server.firing_alerts(at))
        return [alert for alerts in found for alert in alerts]

    def survey(self) -> Survey:
        """Describe each source, at the cost of a few refreshes.

        A source's failure is reported in the result.
        """
        return Survey(tuple(_survey(name, source) for name, source in self._named))

    def survey_rules(self, request: RuleRequest) -> list[RuleSurvey]:
        """Check for each alert rule whether its series will be found. This costs a few queries per rule."""
        return self._ask_servers(lambda server: server.survey_rules(request))

    def snapshot(self, context: Context) -> list[bytes]:
        """Return what was learned of each server: its signals, their sizes, and the names of its series.

        It refers to the descriptions in `context`, which is that of the fetched series.
        """
        return [server.snapshot(context) for server in self._servers]

    def restore(self, snapshots: Sequence[bytes], context: Context) -> bool:
        """Continue from the `snapshot` of sources with the same settings. Call it before the first fetch.

        `context` may be newer than the snapshots. Return whether all of them could be used.
        """
        pairs = zip(self._servers, snapshots, strict=True)
        restored = [server.restore(snapshot, context) for server, snapshot in pairs]
        return all(restored)

    def forget(self) -> None:
        """Drop what was restored or learned of the servers, as when others now answer in their place."""
        for server in self._servers:
            server.forget()

    def _merged(self, contexts: list[Context]) -> Context:
        """Merge what the sources say of their series. While that stays the same, so does the result."""
        contexts = [replace(each, changes=(), gaps=()) for each in contexts]
        last_contexts, merged = self._last_merge
        if contexts != last_contexts:
            merged = Context(
                calls=tuple(sorted({call for each in contexts for call in each.calls})),
                placement=tuple(sorted({place for each in contexts for place in each.placement})),
                origins={name: origin for each in contexts[::-1] for name, origin in each.origins.items()},
                series={name: info for each in contexts[::-1] for name, info in each.series.items()},
                zones={node: zone for each in contexts[::-1] for node, zone in each.zones.items()},
                stores=tuple(sorted({store for each in contexts for store in each.stores})),
            )
            self._last_merge = contexts, merged
        return merged

    def _servers_of(self, labels: Mapping[str, str]) -> list[Prometheus]:
        """Return the servers of an alert's cluster, since others may have a series of the same name."""
        cluster = labels.get("cluster")
        own = [server for server in self._servers if cluster and server.settings.cluster == cluster]
        return own or self._servers

    def _ask_servers(self, ask: Callable[[Prometheus], T]) -> list[T]:
        answers, _ = self._ask_all(lambda source: [ask(source)] if isinstance(source, Prometheus) else [])
        return [answer for _, found in answers for answer in found]

    def _ask_all(self, ask: Callable[[Connector], T]) -> tuple[list[tuple[str, T]], list[str]]:
        """Ask all sources in parallel, and return the answers by name and the failures. Raise if all fail."""
        with ThreadPoolExecutor(len(self._named)) as pool:
            futures = [(name, pool.submit(ask, source)) for name, source in self._named]
        answers, failures = [], []
        for name, future in futures:
            try:
                answers.append((name, future.result()))
            except Exception as error:  # another package's connector may raise anything
                failures.append(_describe(name, error))
        if not answers:
            first = futures[0][1].exception()
            raise (InputError if isinstance(first, InputError) else SourceError)(
                " ".join(failures)
            ) from first
        return answers, failures


def _fill(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    first, second = first.align(second, join="outer")
    return first.where(first.notna(), second)


def _own_gaps(name: str, batch: Batch, merged: pd.DataFrame, step: float) -> list[Gap]:
    """Return one source's gaps as they are after merging.

    An outage that another source has filled is dropped. The newest rows that this source lacks become a gap.
    """
    if batch.frame.empty:
        return list(batch.context.gaps)
    if not batch.context.gaps and batch.frame.index[-1] + step > merged.index[-1]:
        return []
    own = merged[batch.frame.columns]
    metrics = tuple(sorted({str(column).partition("{")[0] for column in own.columns}))
    gaps = [gap for gap in batch.context.gaps if gap.metrics]
    lag = Gap(
        float(batch.frame.index[-1]) + step, float(merged.index[-1]), f"{name} has no newer samples yet."
    )
    for gap in (*(gap for gap in batch.context.gaps if not gap.metrics), lag):
        if own[(own.index >= gap.start) & (own.index <= gap.end)].isna().any(axis=None):
            gaps.append(replace(gap, metrics=metrics))
    return gaps


def _describe(name: str, error: Exception) -> str:
    return str(error) if isinstance(error, RcaError) else f"{name} failed: {error!r}."


def _survey(name: str, source: Connector) -> SourceSurvey:
    try:
        return source.survey() if isinstance(source, Prometheus) else SourceSurvey(name, step=source.step())
    except Exception as error:
        return SourceSurvey(name, error=_describe(name, error))
