"""Finds the affected part: the label values, such as a route or a version, that hold most of a change."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from connectors.arrays import Floats
from connectors.names import parse_series
from connectors.prometheus import promql
from rca_agent.details.focus import Focus, Suspect
from rca_agent.details.terms import Terms
from rca_agent.report.details import Move, Part, Span
from rca_agent.report.label_roles import ROLES, role_of
from rca_agent.report.model import Evidence

Rows = NDArray[np.bool_]
Values = Mapping[str, float]  # keyed by labels, written as a series name without the metric

_MIN_SHARE = 0.8  # of the change that a part must hold
_MIN_SHARE_WITHOUT_SIZES = 0.95  # the same, where the parts' sizes are unknown
_MIN_CONTRAST = 4  # relative to its size, a part must have changed this many times as much as the rest
_MIN_REST = 0.02  # of the requests; with less there is nothing to compare a part with
_MAX_P_VALUE = 0.01  # the probability that the failures all fall on one part by chance
_MIN_CHANGE = 0.1  # of the baseline level; a mean may hardly move when a quantile does
_MAX_LABELS, _MAX_SERIES = 3, 3
_REQUEST_KINDS = ("errors", "latency", "success", "traffic")
_IGNORED_LABELS = re.compile("__name__|le|quantile|cpu|id|uid|image|.*replica")
_SUCCESS = re.compile(r"[23]..|ok|success|none|status_code_(ok|unset)|-", re.IGNORECASE)


@dataclass(frozen=True)
class Breakdown:
    """A series' terms as (baseline, incident) pairs. For a ratio they are totals, and otherwise means."""

    terms: Terms
    numerator: tuple[Values, Values]
    denominator: tuple[Values, Values] = ({}, {})


BreakDown = Callable[[Move, Span, Span], Breakdown | None]


def find_part(focus: Focus, suspect: Suspect, break_down: BreakDown) -> list[Part]:
    """Returns the part of the first series that has one. Request metrics go first, having most labels."""
    moved = [one for one in suspect.evidence if one.movement != "vanished"]
    for evidence in sorted(moved, key=lambda one: one.kind not in _REQUEST_KINDS)[:_MAX_SERIES]:
        move = focus.move(evidence)
        end = evidence.ended.timestamp() if evidence.ended else focus.end
        breakdown = break_down(move, focus.baseline, (move.onset, max(end, move.onset))) if move else None
        if breakdown and (part := _Search(breakdown, evidence).part()):
            return [part]
    return []


class _Search:
    """Narrows a change down one label at a time, while the part still holds most of it.

    Every array has the shape (series,), with one entry for each series of the breakdown.
    """

    def __init__(self, breakdown: Breakdown, evidence: Evidence) -> None:
        self._terms, self._evidence = breakdown.terms, evidence
        self._is_ratio = breakdown.terms.denominator is not None
        self._counts_failures = self._is_ratio and evidence.kind in ("errors", "success")
        tables = (*breakdown.numerator, *breakdown.denominator)
        names = sorted({name for table in tables for name in table})
        values = np.array([[table.get(name, np.nan) for name in names] for table in tables], np.float64)
        self._in_both_periods: Rows = np.isfinite(values[0]) & np.isfinite(values[1])
        self._before, self._during, self._requests_before, self._requests = np.nan_to_num(values, posinf=0)
        self._labels: dict[str, NDArray[np.object_]] = defaultdict(lambda: np.full(len(names), "", object))
        for row, name in enumerate(names):
            for label, value in parse_series(name)[1].items():
                if not _IGNORED_LABELS.fullmatch(label):
                    self._labels[label][row] = value
        self._all: Rows = np.ones(len(names), bool)
        self._baseline = self._level(self._all, self._before, self._requests_before)
        self._change = float(self._during.sum()) - self._expected(self._all, self._baseline)

    def part(self) -> Part | None:
        if not self._shows_the_move():
            return None
        chosen: dict[str, str] = {}
        for _ in range(_MAX_LABELS):
            by_role = sorted(self._labels, key=lambda label: (ROLES.index(role_of(label)), label))
            steps = ((label, self._dominant(label, chosen)) for label in by_role if label not in chosen)
            if (step := next(((label, value) for label, value in steps if value), None)) is None:
                break
            chosen[step[0]] = step[1]
        return self._described(self._simplified(chosen)) if chosen else None

    def _shows_the_move(self) -> bool:
        if self._baseline is None or self._change * (-1 if self._evidence.movement == "fell" else 1) <= 0:
            return False
        min_share = _MIN_CHANGE if self._evidence.kind == "latency" else 0
        return abs(self._change) > min_share * self._expected(self._all, self._baseline)

    def _dominant(self, label: str, chosen: Mapping[str, str]) -> str:
        """Returns the label's value that holds most of the change, and more than its size explains, or ""."""
        if any(map(self._is_outcome, chosen)):
            return ""  # failures alone have no traffic to be in proportion to
        rows, values = self._rows(chosen), self._labels[label]
        baseline = self._level(rows, self._before, self._requests_before)
        baseline = self._baseline if baseline is None else baseline
        # A rough ranking with one shared baseline avoids testing thousands of values.
        expected = self._requests * (baseline or 0) if self._is_ratio else self._before
        gains: dict[str, float] = defaultdict(float)
        excess = self._during - (self._before if self._is_outcome(label) else expected)
        for value, gain in zip(values[rows], excess[rows] / self._change, strict=True):
            gains[value] += gain
        for value in sorted(filter(None, gains), key=lambda value: -gains[value])[:5]:
            if role_of(label) == "status" and _SUCCESS.fullmatch(value):
                continue  # it is no help to know that the successful requests are slow
            part, rest = rows & (values == value), rows & (values != value)
            if self._stands_out(part, rest, baseline, self._is_outcome(label)):
                return value
        return ""

    def _stands_out(self, part: Rows, rest: Rows, baseline: float | None, by_outcome: bool) -> bool:
        """True if `part` holds most of the change, and far more for its size than `rest`."""
        if by_outcome:  # the kinds of failure are measured against their earlier mix
            sizes = [(self._before[part].sum(), self._before[rest].sum())]
            share, other = (self._failure_share(rows, part | rest) for rows in (part, rest))
            comparable = sizes[0][1] > 0
        else:
            expected = self._expected(part, baseline), self._expected(rest, baseline)
            share, other = self._share(part, baseline), self._share(rest, baseline)
            sizes = [] if self._counts_failures else [(abs(expected[0]), abs(expected[1]))]
            if sizes and abs(share * self._change) < _MIN_CHANGE * sizes[0][0]:
                return False
            comparable = bool((self._in_both_periods & rest).any())
            if self._is_ratio:
                sizes.append((self._requests[part].sum(), self._requests[rest].sum()))
                comparable = sizes[-1][1] > _MIN_REST * sum(sizes[-1])
        min_share = _MIN_SHARE if any(map(sum, sizes)) else _MIN_SHARE_WITHOUT_SIZES
        if not (comparable and min_share <= share <= 1 / _MIN_SHARE):
            return False
        if self._counts_failures:
            size, others = sizes[-1]
            if (size / (size + others)) ** abs(share * self._change) > _MAX_P_VALUE:
                return False
        return all(_MIN_CONTRAST * other * size <= share * others for size, others in sizes)

    def _failure_share(self, rows: Rows, among: Rows) -> float:
        requests_before = self._requests_before[among].sum()
        growth = self._requests[among].sum() / requests_before if requests_before else 0
        return float(self._during[rows].sum() - growth * self._before[rows].sum()) / self._change

    def _share(self, rows: Rows, baseline: float | None) -> float:
        return (float(self._during[rows].sum()) - self._expected(rows, baseline)) / self._change

    def _expected(self, rows: Rows, baseline: float | None) -> float:
        """Returns the total without the incident.

        A new part, such as a version, is expected at `baseline`.
        """
        own = self._level(rows, self._before, self._requests_before)
        level = (baseline or 0) if own is None else own
        return level * float(self._requests[rows].sum()) if self._is_ratio else level

    def _level(self, rows: Rows, values: Floats, requests: Floats, among: Rows | None = None) -> float | None:
        total = float(requests[rows if among is None else among].sum()) if self._is_ratio else 1.0
        return float(values[rows].sum()) / total if total > 0 else None

    def _is_outcome(self, label: str) -> bool:
        """True for a label of an error ratio that says how requests ended, and so divides no traffic."""
        if not self._counts_failures:
            return False
        return role_of(label) == "status" or not self._requests[self._labels[label] != ""].any()

    def _rows(self, chosen: Mapping[str, str]) -> Rows:
        matches = [self._labels[label] == value for label, value in chosen.items()]
        return np.asarray(np.logical_and.reduce([self._all, *matches]))

    def _simplified(self, chosen: dict[str, str]) -> dict[str, str]:
        """Drops the labels that others make redundant, and adds a route's method if it has only one."""
        rows = self._rows(chosen)
        for label in list(chosen):
            others = {name: value for name, value in chosen.items() if name != label}
            chosen = others if (self._rows(others) == rows).all() else chosen
        if "route" in map(role_of, chosen):
            for label, values in self._labels.items():
                if role_of(label) == "method" and len(set(values[rows])) == 1 and values[rows][0]:
                    chosen[label] = values[rows][0]
        return chosen

    def _described(self, chosen: dict[str, str]) -> Part:
        of_traffic = {label: value for label, value in chosen.items() if not self._is_outcome(label)}
        rows, among, evidence = self._rows(chosen), self._rows(of_traffic), self._evidence
        baseline = self._level(rows, self._before, self._requests_before, among)
        current = self._level(rows, self._during, self._requests, among) or 0.0
        if self._counts_failures and evidence.unit == "ratio":
            current = min(current, 1 / self._terms.scale)  # a new counter's first failures may count twice
        share = (
            self._share(rows, self._baseline) if chosen == of_traffic else self._failure_share(rows, among)
        )
        traffic = (
            self._requests[among].sum() / self._requests.sum() if self._is_ratio and of_traffic else None
        )
        return Part(
            entity=evidence.entity,
            series=evidence.series,
            labels=chosen,
            share=round(min(share, 1.0), 3),
            traffic_share=None if traffic is None else round(float(traffic), 3),
            usual=None if baseline is None else baseline * self._terms.scale,
            current=current * self._terms.scale,
            unit=evidence.unit,
            is_mean=self._is_ratio and evidence.kind == "latency",
            query=_query(self._terms, chosen, of_traffic),
        )


def _query(terms: Terms, labels: Mapping[str, str], of_traffic: Mapping[str, str]) -> str:
    def total(term: str, only: Mapping[str, str]) -> str:
        return f"sum({promql.narrow(term, [promql.one_of(label, [only[label]]) for label in only])})"

    query = total(terms.numerator, labels)
    query += f" / {total(terms.denominator, of_traffic)}" if terms.denominator else ""
    return query if terms.scale == 1 else f"{query} * {terms.scale:g}"
