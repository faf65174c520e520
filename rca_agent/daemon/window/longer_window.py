"""Repeats an analysis in a longer window when a fault may be older than the baseline.

The daemon and the command line both come here, so that they give the same answer.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol, TypeVar

from connectors.context import Alerting
from connectors.errors import InputError, SourceError
from connectors.protocol import Batch
from rca_agent.daemon.window.rolling import RollingWindow
from rca_agent.report.model import Report
from rca_agent.report.sentences import LIKELY

_FACTORS = (4, 16)  # by default, 12 and 48 hours
_MAX_SAMPLES = 100_000_000  # that the source must go through for one longer window
_BASELINE_SHARE = 0.3  # share of a window; what began within it may be older than it looks
_PROBED_SERIES, _ROWS_AT_ONCE = 32, 128
_SLACK_ROWS = 2  # two estimates of one onset differ by this much


class _Request(Protocol):
    @property
    def batch(self) -> Batch: ...


R = TypeVar("R", bound=_Request)


def with_baseline(
    request: R,
    report: Report,
    window: RollingWindow,
    in_window: Callable[[RollingWindow], R],
    answer: Callable[[R], Report],
) -> tuple[R, Report]:
    """Given the `report` for `request` in `window`, returns the best request and report of any window.

    `in_window` builds the same request for a longer window, and `answer` analyses it.
    """
    at, size = report.at.timestamp(), request.batch.frame.size
    batch, latest, span = request.batch, report, window.span
    for factor in _FACTORS:
        # A source that cannot fill one window has nothing earlier.
        has_more = _first_sample(batch) < at - span * _BASELINE_SHARE
        if factor * size > _MAX_SAMPLES or not has_more or not _may_be_older(batch, latest):
            break
        try:
            longer = window.longer(factor, at)
            asked, step = in_window(longer), longer.step or 0
            if _first_sample(asked.batch) >= _first_sample(batch) - _SLACK_ROWS * step:
                break
            latest = answer(asked)
        except (InputError, SourceError) as error:
            note = f"A fault may be older than the window, and a longer one could not be used: {error}"
            return request, replace(report, notes=[*report.notes, note])
        if _is_better(latest, report, batch, step):
            request, report = asked, latest
        batch, span = asked.batch, longer.span
    return request, report


def _may_be_older(batch: Batch, report: Report) -> bool:
    context, cause, early = batch.context, report.top_cause, _end_of_baseline(batch)
    if cause is None or report.onset is None:
        # Over days something has always changed, so "what broke?" needs a sign of trouble to look further.
        return bool(report.target or context.scope or context.alerting or context.faults)
    old = [one for one in context.alerting if one.since <= early]
    if report.onset.timestamp() <= early or any(one == Alerting(one.since) for one in old):
        return True
    return cause.confidence < LIKELY and bool(old or any(one.onset <= early for one in context.faults))


def _is_better(new: Report, old: Report, shorter: Batch, step: float) -> bool:
    """`new` wins only for a fault too old for the `shorter` window, whose finer rows judge better."""
    if new.top_cause is None or new.onset is None or new.ended or (old.target and not new.target):
        return False
    latest, to_beat = _end_of_baseline(shorter), 0.0 if shorter.context.alerting else LIKELY
    if old.top_cause and old.onset:
        latest = min(latest, old.onset.timestamp() - _SLACK_ROWS * step)
        to_beat = min(old.top_cause.confidence, LIKELY)
    return new.onset.timestamp() <= latest and new.top_cause.confidence >= to_beat


def _end_of_baseline(batch: Batch) -> float:
    first = _first_sample(batch)
    return first + _BASELINE_SHARE * (float(batch.frame.index[-1]) - first)


def _first_sample(batch: Batch) -> float:
    frame = batch.frame
    if frame.iloc[:1, :_PROBED_SERIES].notna().any(axis=None):  # as nearly always; a whole row is slow to get
        return float(frame.index[0])
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        filled = frame.iloc[start : start + _ROWS_AT_ONCE].notna().to_numpy().any(axis=1)
        if filled.any():
            return float(frame.index[start + int(filled.argmax())])
    return float(frame.index[-1])
