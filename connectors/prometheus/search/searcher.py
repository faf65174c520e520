"""Searches one server, and reads again what a search has found. It has its own connections."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd

from connectors.context import Context, Origin
from connectors.http.errors import Refused, TooLarge
from connectors.leads import Lead, SearchRequest, SearchResult
from connectors.prometheus.alerts.scope import OWNER_LABELS, ResolvedOwner
from connectors.prometheus.api.client import Client
from connectors.prometheus.api.matrix import Grid, labels_of
from connectors.prometheus.discovery.planner import QueryPlan
from connectors.prometheus.discovery.unread import read_metrics
from connectors.prometheus.naming.series import subject_of
from connectors.prometheus.profiles.templates import Cadence, fill
from connectors.prometheus.promql import any_of, matcher, with_label
from connectors.prometheus.search import selectors
from connectors.prometheus.search.candidates import CandidateBuilder, Labels, OwnedSeries
from connectors.prometheus.search.metric_types import may_be_evidence
from connectors.prometheus.search.scan import LabelledSamples, Scan
from connectors.prometheus.search.scan_by_name import ScanByName
from connectors.prometheus.settings import PrometheusSettings
from connectors.protocol import Batch

_TIMEOUT = 10.0  # seconds for one query
_TYPES_AGE = 600.0
_LEADS_AT_ONCE = 40
_RUNTIME = re.compile(r"(go|process|python)_")

FindOwner = Callable[[Mapping[str, str]], ResolvedOwner]
IsExporter = Callable[[Mapping[str, str]], bool]


class Searcher:
    def __init__(self, settings: PrometheusSettings) -> None:
        self._settings = settings
        self.client = Client(settings.model_copy(update={"timeout": min(settings.timeout, _TIMEOUT)}))
        self._types: tuple[float, dict[str, str]] | None = None
        self._scan_type = Scan  # until the server refuses its queries

    def search(
        self,
        search: SearchRequest,
        source: int,
        plan: QueryPlan,
        find_owner: FindOwner,
        is_exporter: IsExporter,
    ) -> SearchResult:
        unread = plan.metrics - read_metrics(plan)
        metrics = frozenset(name for name in unread if may_be_evidence(name, self._settings.exclude))
        if not metrics:
            return SearchResult()
        grid = Grid.within(search.start, search.end, search.step)
        targets = _Targets(self._targets(grid), find_owner, is_exporter)
        found = [selectors.patterns(group, targets.instances(group)) for group in search.groups if group]
        matchers = iter(selectors.disjoint([pattern for group in found for pattern in group]))
        groups = [[self._confined(next(matchers)) for _ in group] for group in found]
        wanted = {entity for group in search.groups for entity in group}
        try:
            raw = (scan := self._scan_type(self.client, grid, metrics)).read(groups)
        except Refused as error:
            if isinstance(error, TooLarge) or self._scan_type is ScanByName:
                raise
            raw = (scan := ScanByName(self.client, grid, metrics)).read(groups)
            self._scan_type = ScanByName
        owned = [one for one in targets.owned(raw) if _entity(one.owner) in wanted]
        builder = CandidateBuilder(source, grid, self._metadata(), search.policy)
        return SearchResult(list(builder.candidates(owned)), scan.series, scan.left_out)

    def read(self, leads: Sequence[Lead], plan: QueryPlan, grid: Grid) -> Batch:
        cadences = {job.name: job.cadence for signal in plan.signals for job in signal.jobs}
        default, victoria = Cadence(plan.step, plan.step), any(signal.victoria for signal in plan.signals)
        queries = [
            fill(lead.template, cadences.get(lead.job, default), grid.step, victoria) for lead in leads
        ]
        values = np.full((len(leads), grid.size), np.nan)
        for first in range(0, len(leads) if grid.size else 0, _LEADS_AT_ONCE):
            some = list(enumerate(queries))[first : first + _LEADS_AT_ONCE]
            joint = " or ".join(with_label(query, "lead", at) for at, query in some)
            matrix = self.client.range(joint, grid, len(some))
            values[[int(labels_of(key)["lead"]) for key in matrix.keys]] = matrix.values
        sparse = [lead.sparse for lead in leads]
        values[sparse] = np.nan_to_num(values[sparse])
        names = [lead.name for lead in leads]
        context = Context(
            origins={
                name: Origin(query, self._settings.address)
                for name, query in zip(names, queries, strict=True)
            },
            series={lead.name: lead.info for lead in leads},
        )
        return Batch(pd.DataFrame(values.T, grid.times(), names), context)

    def _targets(self, grid: Grid) -> list[dict[str, str]]:
        return [one.metric for one in self.client.instant(f"last_over_time(up[{grid.span}s])", grid.end)]

    def _confined(self, matchers: str) -> str:
        """Add the `namespaces` setting to matchers. Series without a namespace are always read."""
        if namespaces := self._settings.namespaces:
            return f"{matchers}, {matcher('namespace', any_of([*namespaces, '']))}"
        return matchers

    def _metadata(self) -> dict[str, str]:
        if self._types is None or time.monotonic() - self._types[0] > _TYPES_AGE:
            self._types = time.monotonic(), self.client.metric_types()
        return self._types[1]


class _Targets:
    """Finds a series' owner: the entity that its labels name, or else that of its scrape target."""

    def __init__(
        self, targets: Sequence[Mapping[str, str]], find_owner: FindOwner, is_exporter: IsExporter
    ) -> None:
        self._by_address = {(one.get("job"), one.get("instance")): one for one in targets}
        self._find_owner = cache(lambda labels: find_owner(dict(labels)).whole)
        self._is_exporter = cache(lambda labels: is_exporter(dict(labels)))

    def instances(self, entities: Sequence[str]) -> list[str]:
        return [
            instance
            for (_, instance), labels in self._by_address.items()
            if instance and _entity(_owner_labels(self._find_owner(_owner_labels(labels)).labels)) in entities
        ]

    def owned(self, series: Sequence[LabelledSamples]) -> Iterator[OwnedSeries]:
        for labels, values in series:
            target = self._by_address.get((labels.get("job"), labels.get("instance")), {})
            if _RUNTIME.match(labels["__name__"]) and target and self._is_exporter(_owner_labels(target)):
                continue  # an exporter's own process is not that of what it reports on
            owner = self._find_owner(_owner_labels(labels))
            if not owner.known and target:
                owner = self._find_owner(_owner_labels(target))
            yield OwnedSeries(labels, values, _owner_labels(owner.labels), frozenset(target))


def _owner_labels(labels: Mapping[str, str]) -> Labels:
    return tuple((label, labels[label]) for label in OWNER_LABELS if label in labels)


def _entity(owner: Labels) -> str:
    return subject_of(dict(owner))[-1]
