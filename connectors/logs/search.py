"""Compares an entity's logs in a store, within the limits of its settings."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from connectors.errors import SourceError
from connectors.http.client import Budget
from connectors.logs.comparison import (
    LEVEL_ORDER,
    PatternCount,
    Periods,
    candidates,
    changed,
    describe,
    silence_notes,
)
from connectors.logs.filters import Filter, filter_for
from connectors.logs.loki import Loki
from connectors.logs.mining import Cluster, Miner, Occurrences
from connectors.logs.model import LogComparison, LogPattern, Period, Subject
from connectors.logs.opensearch import OpenSearch
from connectors.logs.reading import Reader
from connectors.logs.settings import LogSettings
from connectors.logs.store import Store
from connectors.redaction.policy import STRICT, Policy
from connectors.redaction.text import redact

_MAX_COUNTED_PATTERNS = 20  # patterns; each takes up to two queries
_RECENT_SECONDS = 900
_MIN_SILENCE_SECONDS, _MIN_MISSING_LINES = 15, 20


def check_logs(settings: LogSettings) -> str:
    """Describes the store in a few words, or raises if it cannot be used."""
    now = time.time()
    return _store(settings).check(Period(now - _RECENT_SECONDS, now))


def compare_logs(
    settings: LogSettings, subject: Subject, quiet: Period, incident: Period, policy: Policy = STRICT
) -> LogComparison:
    """Compares the incident's logs with the quiet period's. Raises SourceError if they cannot be read."""
    store, whole = _store(settings), Period(quiet.start, incident.end)
    subject = replace(subject, name=settings.names.get(subject.name, subject.name))
    if not subject.name or not (selector := store.selector(subject, whole)):
        advice = "If the logs name it otherwise, set names or entity_fields under logs."
        return LogComparison(
            notes=(f"No logs were found under the name {subject.name}. {advice}", *_warnings(store))
        )
    return _Search(store, selector, Periods(quiet, incident), policy).run()


def _store(settings: LogSettings) -> Store:
    return (Loki if settings.type == "loki" else OpenSearch)(settings, Budget(settings.timeout))


def _warnings(store: Store) -> list[str]:
    return [f"The store's answer may be incomplete: {redact(text)}." for text in sorted(store.warnings)[:3]]


@dataclass
class _Search:
    store: Store
    selector: str
    periods: Periods
    policy: Policy
    miner: Miner = field(default_factory=Miner)
    all_counted: bool = True
    failure: SourceError | None = None

    def run(self) -> LogComparison:
        incident, quiet = self._read()
        clusters = self.miner.clusters()
        self.periods = self.periods.from_first_line(clusters)
        counted = list(self._counted(candidates(clusters, self.periods), clusters, incident, quiet))
        patterns = tuple(self._with_link(each, clusters) for each in changed(counted, self.periods))
        during, before = (max(reader.total, reader.lines_read) for reader in (incident, quiet))
        return LogComparison(
            patterns,
            during,
            before,
            lines_read=incident.lines_read + quiet.lines_read,
            notes=(
                *(silence_notes(during, before) or self._silent_end_notes(incident, quiet)),
                *self._notes(incident, quiet),
                *_warnings(self.store),
            ),
            query=self.selector,
            link=self.store.link(self.selector, self.periods.incident),
        )

    def _read(self) -> tuple[Reader, Reader]:
        """Reads both periods. Each may use half of `max_lines`, plus what the other does not need."""
        incident, quiet = (
            Reader(self.store, self.selector, self.miner, period, is_incident, self._total(period))
            for period, is_incident in ((self.periods.incident, True), (self.periods.quiet, False))
        )
        max_lines = self.store.settings.max_lines
        quiet.read(max(max_lines // 2, max_lines - incident.total), share=0.3)
        incident.read(max_lines - quiet.lines_read, share=0.6)
        return incident, quiet

    def _total(self, period: Period) -> int:
        return self.store.count(self.selector, period) if period.seconds >= 0.001 else 0

    def _counted(
        self,
        candidate_clusters: Sequence[Cluster],
        clusters: Sequence[Cluster],
        incident: Reader,
        quiet: Reader,
    ) -> Iterator[PatternCount]:
        if incident.is_complete and quiet.is_complete:
            yield from (
                PatternCount(each, each.incident.count, each.quiet.count) for each in candidate_clusters
            )
            return
        asked: set[Filter] = set()
        for cluster in sorted(candidate_clusters, key=self._priority)[:_MAX_COUNTED_PATTERNS]:
            if (lines := filter_for(cluster, clusters)) in asked:  # the store cannot tell the two apart
                continue
            asked.update([lines] if lines else [])
            # Only a filter that finds the lines that were read can show that there were none before.
            during = self._count(lines, incident.period, cluster.incident)
            before: int | None = cluster.quiet.count
            if not quiet.is_complete:
                before = self._count(lines if during else None, quiet.period, cluster.quiet)
            if incident.is_complete:
                during = cluster.incident.count
            self.all_counted &= None not in (during, before)
            if before is not None or not cluster.quiet.count:
                exact = (during, before) == (cluster.incident.count, cluster.quiet.count)
                yield PatternCount(cluster, during or cluster.incident.count, before, exact)

    def _priority(self, cluster: Cluster) -> tuple[int, float, int]:
        """A sort key: errors first, then by the change in rate that the lines read so far suggest."""

        def rate(tally: Occurrences, period: Period) -> float:
            return tally.count / (max(max(tally.times, default=0) - period.start, 0) + 1)

        change = rate(cluster.quiet, self.periods.quiet) / rate(cluster.incident, self.periods.incident)
        return LEVEL_ORDER[cluster.level], change, -cluster.incident.count

    def _count(self, lines: Filter | None, period: Period, read: Occurrences) -> int | None:
        """Counts the matching lines in the store, or returns None if the count is unknown."""
        if lines is None or self.failure:
            return None
        try:
            count = self.store.count(self.store.query(self.selector, lines), period)
        except SourceError as error:
            self.failure = error
            return None
        return count if count >= read.count else None

    def _with_link(self, counted: PatternCount, clusters: Sequence[Cluster]) -> LogPattern:
        query = self.store.query(
            self.selector, filter_for(counted.cluster, clusters, self.policy) or Filter()
        )
        link = self.store.link(query, self.periods.incident)
        return replace(describe(counted, self.periods, self.policy), query=query, link=link)

    def _silent_end_notes(self, incident: Reader, quiet: Reader) -> Iterator[str]:
        """Notes that lines stopped, so that a hung service or a slow shipper is not taken for quiet logs."""
        end, seconds = incident.period.end, max(incident.period.seconds / 4, _MIN_SILENCE_SECONDS)
        expected = quiet.total * seconds / self.periods.quiet.seconds
        if (
            expected >= _MIN_MISSING_LINES
            and self._count(Filter(), Period(end - seconds, end), Occurrences()) == 0
        ):
            yield (
                f"There are no lines from the last {seconds:.0f} s, against {expected:,.0f} at the earlier "
                "rate. The service may have stopped logging, or its lines may not have arrived yet."
            )

    def _notes(self, incident: Reader, quiet: Reader) -> Iterator[str]:
        if not (incident.is_complete and quiet.is_complete):
            read, total = incident.lines_read + quiet.lines_read, incident.total + quiet.total
            yield f"{read:,} of {total:,} lines were read, so a rare pattern may be missing."
        if not incident.reached_end and not incident.is_complete:
            yield "The limit of lines, bytes or time was reached before the end of the incident."
        if not self.all_counted:
            why = str(self.failure) if self.failure else "the store does not find some by their words."
            yield f"Not every pattern could be counted: {why}"
