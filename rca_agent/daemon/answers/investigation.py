"""Builds the request for one analysis, and runs it with the right graph and a long enough window."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import pandas as pd

from connectors.context import Alerting, Context, Fault, ordered_union
from connectors.errors import InputError
from connectors.kubernetes.source import Kubernetes
from connectors.protocol import Batch
from connectors.replay import between
from connectors.sources import Sources
from rca_agent.config import Config
from rca_agent.daemon.alerts import grouping
from rca_agent.daemon.alerts.triggers import WATCHED_SERIES
from rca_agent.daemon.answers.analyzer import AnalysisRequest, Analyzer
from rca_agent.daemon.answers.subjects import Subjects
from rca_agent.daemon.errors import NotFound
from rca_agent.daemon.incident import Alert, fingerprint_of, utc
from rca_agent.daemon.knowledge.context import Knowledge
from rca_agent.daemon.knowledge.learner import has_current_settings
from rca_agent.daemon.knowledge.traced import TracedCalls
from rca_agent.daemon.store import Store, active
from rca_agent.daemon.store.graphs import ScheduledGraph
from rca_agent.daemon.window.budget import explain_left_out
from rca_agent.daemon.window.longer_window import with_baseline
from rca_agent.daemon.window.representatives import Representatives
from rca_agent.daemon.window.rolling import RollingWindow
from rca_agent.details.second_look import second_look
from rca_agent.details.second_look.leads import Leads
from rca_agent.details.second_look.result import SearchResult
from rca_agent.discovery.graph import Edge
from rca_agent.report.model import Report
from rca_agent.scheduled import with_pre_incident_graph
from rca_agent.targets import resolve, with_series
from rca_agent.targets.alerting import ActiveAlert, with_alerting
from rca_agent.window.series import describe
from rca_agent.window.vocabulary import kind_of

# The series behind alerts, by fingerprint, start and end, so that one incident's requests fetch each once.
Lookups = dict[tuple[str, float, float], Batch | None]
Active = tuple[list[ActiveAlert], tuple[Fault, ...]]  # the alerts that fire at a time, and the known faults


@dataclass(frozen=True)
class Investigation:
    """All that an analysis needs under one configuration. A reload replaces it as a whole."""

    config: Config
    sources: Sources
    window: RollingWindow
    store: Store
    analyzer: Analyzer
    traced: TracedCalls
    kubernetes: Kubernetes
    leads: Leads
    is_urgent: bool = False  # a first answer does not wait for the leads' samples
    representatives: Representatives = field(default_factory=Representatives)
    active: Active | None = None  # kept while a request is built again, since a storm's are slow to read

    @property
    def knowledge(self) -> Knowledge:
        return Knowledge(self.config, self.store, self.traced, self.kubernetes.state)

    def request_for_alerts(
        self,
        alerts: Sequence[Alert],
        at: float,
        earlier: Fault | None = None,
        lookups: Lookups | None = None,
    ) -> AnalysisRequest:
        """The first of the alerts' series that is found becomes the target, and the others symptoms.

        `earlier` is the fault that an earlier answer found. Without `lookups`, the source is not queried.
        """
        since = min(at, *(alert.starts_at.timestamp() for alert in alerts))
        began = min(since, earlier.onset if earlier else since)
        batch = self.rows(at, since, began)
        found = [self._series_behind(alert, batch, lookups) for alert in alerts]
        if measured := {name: one for name, one in found if one}:
            frame = pd.concat([one.frame for one in measured.values()], axis="columns")
            batch = with_series(
                batch, Batch(frame, reduce(Context.over, (one.context for one in measured.values())))
            )
        series = tuple(name for name, _ in found)
        target, *symptoms = dict.fromkeys(filter(None, series)) or [None]
        scope = self.scope(alerts[series.index(target)])
        context = replace(
            batch.context,
            scope=scope,
            alerting=(Alerting(since),),
            faults=(earlier,) if earlier else (),
            symptoms=tuple(filter(None, symptoms)),
        )
        known = self._active_at(at)
        batch = self._with_active(Batch(batch.frame, context), target, known)

        def in_window(window: RollingWindow) -> AnalysisRequest:
            return self._on(window, known).request_for_alerts(alerts, at, earlier, lookups)

        return AnalysisRequest(batch, target, at, began, None if lookups is None else in_window, series)

    def _on(self, window: RollingWindow, known: Active) -> "Investigation":
        return replace(self, window=window, representatives=Representatives(), active=known)

    def scope(self, alert: Alert) -> dict[str, str]:
        return self._scope_of(alert.labels)

    def _scope_of(self, labels: Mapping[str, str]) -> dict[str, str]:
        return self.sources.scope(labels) or grouping.scope(labels)

    def request_for_series(self, target: str | None, at: float) -> AnalysisRequest:
        found, known = resolve(target, self.rows(at, at, at), self.sources), self._active_at(at)

        def in_window(window: RollingWindow) -> AnalysisRequest:
            return self._on(window, known).request_for_series(target, at)

        return AnalysisRequest(
            self._with_active(found.batch, found.name, known), found.name, at, at, in_window
        )

    def _active_at(self, at: float) -> Active:
        if self.active:
            return self.active
        with self.store.database.read() as db:
            return active.firing_alerts(db, at, self._scope_of), active.known_faults(db, at)

    def _with_active(self, batch: Batch, target: str | None, known: Active) -> Batch:
        alerts, faults = known
        alerting = with_alerting(self.outline(batch), target, alerts).context.alerting
        faults = ordered_union(faults, batch.context.faults)
        return Batch(batch.frame, replace(batch.context, alerting=alerting, faults=faults))

    def outline(self, batch: Batch, keep: Iterable[str] = ()) -> Batch:
        """See `Representatives.outline`."""
        return self.representatives.outline(batch, self.window.batch, keep)

    def keep_warm(self) -> None:
        """Does ahead of time, in both processes, the part of an analysis that needs no alert."""
        if self.analyzer.keep_warm(self.window, self.knowledge, self.store.graphs.newest()):
            outline = self.outline(self.window.batch)
            describe(outline.frame.columns, outline.context.series)

    def answer(self, request: AnalysisRequest) -> Report:
        return self.answer_with_inputs(request)[0]

    def answer_with_inputs(
        self, request: AnalysisRequest
    ) -> tuple[Report, AnalysisRequest, ScheduledGraph | None]:
        """The report, with the request and the graph that gave it. Those may be of a longer window."""
        report, scheduled = with_pre_incident_graph(
            lambda graph: self.analyzer.analyze(request, graph, self.config),
            lambda time: self._graph_before(time, request),
            request.began,
            self.window.step or 0,
        )
        asked = request
        if in_window := request.in_window:
            asked, report = with_baseline(
                request,
                report,
                self.window,
                lambda window: with_ruled_out(in_window(window), request.batch.context.usual),
                lambda longer: self.analyzer.analyze(longer, None, self.config),  # the graph has another step
            )
        report = replace(report, notes=[*report.notes, *explain_left_out(self.window.left_out)])
        return report, asked, scheduled if asked is request else None

    def look_again(self, report: Report, alerts: Sequence[Alert] = ()) -> SearchResult:
        """The second look: searches the source for series that the window lacks and that moved too."""
        at = report.at.timestamp()
        batch = self.knowledge.added_to(self.window.batch, at, closed_before=at)
        named = Subjects(self.outline(batch), self.scope).of_alert
        return second_look(report, batch, self.leads, self.config.details, list(map(named, alerts)))

    def check_edges(self, edges: Sequence[Edge]) -> list[Edge]:
        scheduled = self.store.graphs.newest()
        if scheduled is None:
            raise NotFound(
                "no graph has been learned yet. The status page says what the daemon is waiting for."
            )
        batch = self.knowledge.added_to(self.window.batch)
        return self.analyzer.check_edges(batch, scheduled, edges, self.config)

    def _graph_before(self, time: float, request: AnalysisRequest) -> ScheduledGraph | None:
        """A graph from before the window, or from before a change of settings, is worse than none."""
        found = self.store.graphs.newest(before=time)
        if found is None or not has_current_settings(found, self.config):
            return None
        return found if found.data_end.timestamp() >= request.batch.frame.index[0] else None

    def rows(self, at: float, alerted: float, began: float) -> Batch:
        """The window up to `at` with its context, for a fault that `began` and `alerted` at those times."""
        batch = between(self.window.around(at), 0, at)
        if batch.frame.empty:
            raise InputError(
                f"there are no samples in the {self.window.span / 60:.0f} minutes up to {utc(at):%F %T} UTC. "
                "Run `rca-agent check` to see what the source holds."
            )
        past = self.store.spans(batch.frame.index[0], at, closed_before=alerted) if self.leads.names else []
        batch = self.leads.added_to(batch, max((end for _, end in past), default=0), not self.is_urgent)
        return self.knowledge.added_to(batch, at, closed_before=began)

    def _series_behind(
        self, alert: Alert, batch: Batch, lookups: Lookups | None
    ) -> tuple[str | None, Batch | None]:
        """The name of the alert's series, and its samples unless the window has them."""
        times, step = batch.frame.index, self.window.step
        assert step
        if (watched := alert.annotations.get(WATCHED_SERIES)) in batch.frame.columns:
            return watched, None
        if lookups is not None:
            if (key := (fingerprint_of(alert.labels), times[0], times[-1])) not in lookups:
                lookups[key] = self.sources.alerting_series(alert.labels, alert.expression, *key[1:], step)
            if measured := lookups[key]:
                return measured.frame.columns[0], measured
        return _named_by(alert.labels, self.scope(alert), batch.frame.columns), None


def with_ruled_out(request: AnalysisRequest, series: Sequence[str]) -> AnalysisRequest:
    """Marks the `series` that the look-back has ruled out as evidence."""
    batch = request.batch
    return replace(request, batch=Batch(batch.frame, replace(batch.context, usual=tuple(series))))


def _named_by(labels: Mapping[str, str], scope: Mapping[str, str], columns: pd.Index) -> str | None:
    """The one series of the alert's entity whose kind the alert's name mentions, as in HighLatency."""
    name, kind = grouping.subject(scope), kind_of(labels.get("alertname", ""))
    if name is None or kind == "unknown":
        return None
    fitting = [
        one.name
        for one in describe(column for column in columns.tolist() if name in column)
        if one.kind == kind
        and one.client is None
        and one.entity.rpartition("/")[2] == name
        and all(scope.get(key, value) == value for key, value in one.labels.items())
    ]
    return fitting[0] if len(fitting) == 1 else None
