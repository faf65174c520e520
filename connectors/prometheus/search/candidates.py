"""Turns raw series into rates, means and levels that can be analysed, each over all replicas of an entity."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from connectors.arrays import Floats, Mask
from connectors.context import SeriesInfo
from connectors.leads import Candidate, Lead
from connectors.names import format_series
from connectors.pods import pods_like
from connectors.prometheus.alerts.scope import OWNER_LABELS
from connectors.prometheus.api.matrix import Grid
from connectors.prometheus.naming.series import subject_of
from connectors.prometheus.profiles.expansion import REPLICA_LABELS
from connectors.prometheus.profiles.roles import TARGET
from connectors.prometheus.promql import any_of, matcher, select
from connectors.prometheus.search.metric_types import STATUS_LABELS, counted_by, family_of, rates, type_of
from connectors.redaction.policy import Policy
from connectors.redaction.text import redact
from connectors.redaction.vocabulary import HIDDEN

# These tell replicas apart, or would make the series pass for another entity's or for a call.
_NOT_IN_NAMES = frozenset(
    (*OWNER_LABELS, *REPLICA_LABELS, "__name__", "id", "uid", "image", "image_id", "container_id", "client")
)
_OF_ONE_POD = frozenset((*TARGET["instance"], *TARGET["runs_on"]))
_HTTP_STATUS = re.compile(r"[1-5]\d\d")
_STATUS_WORD = re.compile(r"[A-Za-z][A-Za-z_ ]{0,29}|[1-5]xx|\d{1,2}")
# Failures that a name alone would not reveal.
_FAILED = re.compile(r"5xx|servfail|internal|unavailable|deadline_?exceeded")

Labels = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class OwnedSeries:
    labels: Mapping[str, str]
    values: Floats
    owner: Labels  # the labels that name its entity
    of_target: frozenset[str]  # the labels that the scrape has added


@dataclass(frozen=True)
class CandidateBuilder:
    source: int
    grid: Grid
    metadata: Mapping[str, str]  # the declared type of each metric
    policy: Policy

    def candidates(self, series: Iterable[OwnedSeries]) -> Iterator[Candidate]:
        by_owner: dict[Labels, dict[str, list[OwnedSeries]]] = defaultdict(lambda: defaultdict(list))
        for one in series:
            by_owner[one.owner][one.labels["__name__"]].append(one)
        for metrics in by_owner.values():
            seen = np.isfinite([one.values for some in metrics.values() for one in some]).any(axis=0)
            for metric in sorted(metrics):
                yield from self._of_metric(metric, metrics, np.asarray(seen))

    def _of_metric(
        self, metric: str, metrics: Mapping[str, list[OwnedSeries]], seen: Mask
    ) -> Iterator[Candidate]:
        """Yield the candidates of one metric.

        `seen` is (times,), and marks the rows in which the entity has any sample.
        """
        family, series = family_of(metric), metrics[metric]
        is_histogram = f"{family}_sum" in metrics and f"{family}_count" in metrics
        if is_histogram and metric == family:  # a summary's quantiles, whose mean is read
            return
        values = np.array([one.values for one in series])
        kind = "counter" if is_histogram else type_of(metric, values, self.grid.times(), self.metadata)
        if kind == "clock":
            return
        groups = self._grouped(series)
        counts = (
            self._grouped(metrics[f"{family}_count"]) if is_histogram and metric.endswith("_sum") else None
        )
        stem = (
            counted_by(family) if is_histogram else metric.removesuffix("_total" if kind == "counter" else "")
        )
        for own, members in groups.items():
            where = _matchers(own, members, groups)
            if counts is None:
                yield self._plain(metric, stem, kind == "counter", own, members, where, seen)
            elif own in counts:
                count = self._rate(counts[own])
                mean = self._rate(members) / np.where(count > 0, count, np.nan)
                query = f"{_rate(metric, where)} / ({_rate(f'{family}_count', where)} > 0)"
                yield Candidate(self._lead(family, "_mean", own, members[0], query), metric, mean)

    def _plain(
        self,
        metric: str,
        stem: str,
        is_counter: bool,
        own: Labels,
        members: Sequence[OwnedSeries],
        where: str,
        seen: Mask,
    ) -> Candidate:
        raw = np.array([one.values for one in members])
        present, grain = np.isfinite(raw).sum(axis=0), 0.0
        if is_counter:
            values, query, suffix = self._rate(members), _rate(metric, where), "_per_second"
            grain = 1 / self.grid.step if not (raw % 1 > 0).any() else 0.0
        else:
            values, suffix = np.nansum(raw, axis=0) / np.where(present, present, np.nan), ""
            query = f"avg(last_over_time({select(metric, where)}[$recent]))"
        if sparse := bool(seen.any() and not present[seen.argmax()]):
            values = np.where(seen, np.nan_to_num(values), np.nan)
        return Candidate(self._lead(stem, suffix, own, members[0], query, sparse), metric, values, grain)

    def _rate(self, members: Sequence[OwnedSeries]) -> Floats:
        each = rates(np.array([one.values for one in members]), self.grid.step)
        return np.where(np.isfinite(each).any(axis=0), np.nansum(each, axis=0), np.nan)

    def _lead(
        self, stem: str, suffix: str, own: Labels, first: OwnedSeries, query: str, sparse: bool = False
    ) -> Lead:
        """Name a candidate.

        A status becomes part of the metric's name, from which its kind is later guessed.
        """
        words = {label: value for label, value in own if label in STATUS_LABELS and value != HIDDEN}
        status = [value.lower().replace(" ", "_") for value in words.values()]
        labels = {label: value for label, value in own if label not in words} | dict(first.owner)
        fails = suffix == "_per_second" and any(map(_FAILED.fullmatch, status))
        info = SeriesInfo(subject_of(dict(first.owner))[-1], "errors" if fails else None, role="own")
        name = format_series("_".join([stem.replace(".", "_"), *status]) + suffix, labels)
        job = first.labels.get("exported_job") or first.labels.get("job", "")
        return Lead(name, info, self.source, query, job, sparse)

    def _grouped(self, series: Sequence[OwnedSeries]) -> dict[Labels, list[OwnedSeries]]:
        """Group the series that differ only in their replica, or in values that may not be shown."""
        groups = defaultdict(list)
        for one in series:
            own = sorted(one.labels.keys() - _NOT_IN_NAMES - one.of_target)
            if one.labels["__name__"].startswith("container_"):
                own = [label for label in own if label != "name" and not label.startswith("container_label_")]
            groups[tuple((label, _displayed(label, one.labels[label], self.policy)) for label in own)].append(
                one
            )
        # A label that is hidden in all of them tells none apart.
        idle = {
            pair for pair in next(iter(groups)) if pair[1] == HIDDEN and all(pair in own for own in groups)
        }
        return {tuple(pair for pair in own if pair not in idle): members for own, members in groups.items()}


@lru_cache(maxsize=1 << 14)
def _displayed(label: str, value: str, policy: Policy) -> str:
    """Return a label's value as it may appear in pages and messages.

    It could have come from a user's request.
    """
    if label in STATUS_LABELS and _HTTP_STATUS.fullmatch(value):
        return f"{value[0]}xx"
    is_word = label in STATUS_LABELS and _STATUS_WORD.fullmatch(value)
    return value if is_word or (label not in STATUS_LABELS and redact(value, policy) == value) else HIDDEN


def _matchers(own: Labels, members: Sequence[OwnedSeries], groups: Iterable[Labels]) -> str:
    """Return matchers for these series, and for those of the pods that will replace theirs."""

    def pattern(label: str, value: str) -> str:
        is_class = label in STATUS_LABELS and re.fullmatch(r"\dxx", value)
        return f"{value[0]}.." if is_class else any_of([value])

    found, values = [], defaultdict(set)
    for label, value in (pair for other in groups for pair in other):
        values[label].add(value)
    for label in sorted(values):
        if (value := dict(own).get(label, "")) == HIDDEN:
            shown = sorted(pattern(label, other) for other in values[label] - {HIDDEN})
            found.append(matcher(label, "|".join([*shown, ""]), "!~"))
        else:
            found.append(matcher(label, pattern(label, value)))
    labels = {label for one in members for label in one.labels if label in OWNER_LABELS}
    for label in sorted(labels - _OF_ONE_POD if labels.intersection(TARGET["pod"]) else labels):
        names = {one.labels.get(label, "") for one in members}
        alike = "|".join(sorted(set(map(pods_like, names)))) if label in TARGET["pod"] else any_of(names)
        found.append(matcher(label, alike))
    return ", ".join(found).replace("$", "$$")


def _rate(metric: str, where: str) -> str:
    return f"sum($rate({select(metric, where)}[$window]))"
