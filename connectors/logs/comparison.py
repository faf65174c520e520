"""Finds the patterns that are new in the incident, or far more frequent than in the quiet period."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from connectors.logs.mining import Cluster, Miner
from connectors.logs.model import LogComparison, LogEntry, LogPattern, Period
from connectors.redaction.decoding import printable
from connectors.redaction.policy import STRICT, Policy
from connectors.redaction.text import redact

LEVEL_ORDER = {"error": 0, "warning": 1, "info": 2}
_MAX_PATTERNS = 5
_MIN_RATIO = 3.0
_MIN_ROUTINE_LINES = 30
_SAME_BURST = 2 / 3  # of the incident's lines
_MIN_EVIDENCE = 6.0  # log-likelihood ratio, of a single pattern; chance gives it about once in 4,000
_EXAMPLE_HEAD, _EXAMPLE_TAIL = 1300, 690  # Python names its exception at the end of a trace


@dataclass(frozen=True)
class PatternCount:
    """A pattern's number of lines in each whole period, which may be more than were read."""

    cluster: Cluster
    incident: int
    quiet: int | None  # None if it was not among the lines read, and the rest could not be counted
    exact: bool = True


@dataclass(frozen=True)
class Periods:
    quiet: Period
    incident: Period

    def from_first_line(self, clusters: Sequence[Cluster]) -> "Periods":
        """Starts the quiet period at its first line, if routine logging began late in it."""
        routine = sum(cluster.quiet.count for cluster in clusters if cluster.level == "info")
        first = min(
            (each.quiet.first.time for each in clusters if each.quiet.first), default=self.quiet.start
        )
        if routine < _MIN_ROUTINE_LINES or first - self.quiet.start < self.quiet.seconds / 4:
            return self
        return Periods(Period(first, self.quiet.end), self.incident)

    def ratio(self, counted: PatternCount) -> float | None:
        if not counted.quiet:
            return None
        return counted.incident * self.quiet.seconds / (counted.quiet * self.incident.seconds)

    def evidence(self, counted: PatternCount) -> float:
        """Returns the log-likelihood ratio of a Poisson rate for each period against one rate for both."""
        periods = ((counted.incident, self.incident.seconds), (counted.quiet or 0, self.quiet.seconds))
        rate = sum(count for count, _ in periods) / sum(seconds for _, seconds in periods)
        return sum(count * math.log(count / (rate * seconds)) for count, seconds in periods if count)

    def is_periodic_burst(self, counted: PatternCount) -> bool:
        """Whether both halves of the quiet period had a burst like the incident's, as a periodic job has.

        One half is not enough, since the fault may have begun before the metrics showed it.
        """
        times = sorted(counted.cluster.quiet.times)
        middle = bisect_left(times, self.quiet.start + self.quiet.seconds / 2)
        lines = math.ceil(_SAME_BURST * counted.incident)
        return all(
            any(
                last - first <= self.incident.seconds
                for first, last in zip(half, half[lines - 1 :], strict=False)
            )
            for half in (times[:middle], times[middle:])
        )


def compare_entries(
    entries: Iterable[LogEntry], quiet: Period, incident: Period, policy: Policy = STRICT
) -> LogComparison:
    """Compares lines of one entity that are already in memory, in any order."""
    miner = Miner()
    for entry in entries:
        if entry.time in incident or entry.time in quiet:
            miner.add(entry, entry.time in incident)
    clusters = miner.clusters()
    periods = Periods(quiet, incident).from_first_line(clusters)
    counted = [
        PatternCount(each, each.incident.count, each.quiet.count) for each in candidates(clusters, periods)
    ]
    during, before = sum(each.incident.count for each in clusters), sum(each.quiet.count for each in clusters)
    patterns = tuple(describe(each, periods, policy) for each in changed(counted, periods))
    return LogComparison(patterns, during, before, during + before, silence_notes(during, before))


def candidates(clusters: Sequence[Cluster], periods: Periods) -> list[Cluster]:
    """Returns the incident's patterns. Rare routine ones are dropped if the quiet period has many such."""
    one_offs = sum(
        each.level == "info" and each.quiet.count == 1 and not each.incident.count for each in clusters
    )
    expected = one_offs * periods.incident.seconds / periods.quiet.seconds if one_offs else 0
    return [
        cluster
        for cluster in clusters
        if cluster.incident.count > (2 if cluster.level == "info" and expected >= 3 else 0)
        and not cluster.typical.line.is_frame
        and cluster.typical.has_words
    ]


def changed(counted: Sequence[PatternCount], periods: Periods) -> list[PatternCount]:
    """Returns the few patterns to show: errors first, and then by the strength of the evidence."""
    threshold = _MIN_EVIDENCE + math.log(len(counted) or 1)  # Bonferroni's correction

    def is_significant(each: PatternCount) -> bool:
        if (ratio := periods.ratio(each)) is None:
            return True
        return (
            ratio >= _MIN_RATIO
            and periods.evidence(each) >= threshold
            and not periods.is_periodic_burst(each)
        )

    def order(each: PatternCount) -> tuple[int, bool, float, int]:
        cluster = each.cluster
        is_access_line = bool(cluster.typical.status)  # it repeats what the metrics say, and gives no reason
        return LEVEL_ORDER[cluster.level], is_access_line, -periods.evidence(each), -len(cluster.template)

    return sorted(filter(is_significant, counted), key=order)[:_MAX_PATTERNS]


def describe(counted: PatternCount, periods: Periods, policy: Policy) -> LogPattern:
    cluster = counted.cluster
    example = printable(cluster.example).strip() if policy.raw_examples else ""
    if len(example) > _EXAMPLE_HEAD + _EXAMPLE_TAIL:
        example = f"{example[:_EXAMPLE_HEAD]}\n...\n{example[-_EXAMPLE_TAIL:]}"
    return LogPattern(
        template=redact(cluster.template, policy),
        level=cluster.level,
        count=counted.incident,
        quiet_count=counted.quiet or 0,
        exact=counted.exact,
        is_new=counted.quiet == 0,
        ratio=periods.ratio(counted),
        first_time=cluster.incident.first.time if cluster.incident.first else periods.incident.start,
        example=example,
    )


def silence_notes(incident_lines: int, quiet_lines: int) -> tuple[str, ...]:
    if not incident_lines and not quiet_lines:
        return ("There are no lines from the incident or from the time before it.",)
    if not incident_lines:
        return (f"There are no lines from the incident, after {quiet_lines:,} in the time before it.",)
    if not quiet_lines:
        return ("There are no lines from before the incident, so every pattern counts as new.",)
    return ()
