"""Test whether a signal's parents explain its change."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from rca_agent.ranking.arrows.arrow import Arrow
from rca_agent.ranking.arrows.findings import TIGHT
from rca_agent.ranking.arrows.neighbourhood import MIN_ROWS
from rca_agent.ranking.evidence.kinds import ERRORS, LATENCY, SYMPTOMS, TRAFFIC
from rca_agent.ranking.evidence.onset import Anomalies
from rca_agent.ranking.evidence.shifts import CLEAR, FAINT, STRONG, quantiles
from rca_agent.ranking.evidence.signals import Key, Signals, ramp
from rca_agent.window.window import Floats, Window

Parents = dict[Key, dict[Key, float]]  # effect -> cause -> the share of the effect that it explains

ENOUGH = 0.6  # a cause this strong, as a share of its effect, can explain all of it
UNPREDICTED = 0.25  # what is left of a mild cause that the regression does not support
OVERWHELMING = 1.5 * STRONG  # a stronger effect needs no stronger cause
_LOOSE = 0.1  # a correlation that lends no support
_SPIKES = 0.95  # quantile of a series' changes beyond which they are cut off


def explanations(arrows: Iterable[Arrow], signals: Signals, window: Window, anomalies: Anomalies) -> Parents:
    regression = _Regression(window, anomalies, signals)
    links: dict[tuple[Key, Key], float] = {}
    for arrow in arrows:
        cause, effect = signals.get(arrow.cause), signals.get(arrow.effect)
        if not (arrow.explains and cause and effect) or min(cause.force, effect.force) <= FAINT:
            continue
        if arrow.cause.kind == arrow.effect.kind == TRAFFIC and cause.rose != effect.rose:
            continue
        fit = _fit(arrow, cause.force, effect.force, regression)
        share = round(float(arrow.explains * cause.credibility * fit), 3)
        if share > links.get((arrow.cause, arrow.effect), 0.0):
            links[arrow.cause, arrow.effect] = share
    return _without_cycles(links, signals)


def sufficiency(cause: float, effect: float) -> float:
    """From 0 to 1: whether a cause of this force is enough for an effect of that."""
    return min(1.0, cause / min(effect, OVERWHELMING) / ENOUGH)


def _fit(arrow: Arrow, cause: float, effect: float, regression: "_Regression") -> float:
    """The same, given the kinds of the two signals and their quiet history."""
    fit = sufficiency(cause, effect)
    if (arrow.cause.kind, arrow.effect.kind) == (LATENCY, ERRORS):  # only a long delay meets a timeout
        return fit * ramp(cause, (CLEAR + STRONG) / 2, STRONG)
    predicted = regression.support(arrow.cause, arrow.effect)
    if predicted is None:
        return fit
    # Resources follow load in a straight line, so there the regression has the last word.
    linear = arrow.cause.kind == TRAFFIC and arrow.effect.kind not in SYMPTOMS
    no_coincidence = 0.0 if linear else ramp(cause, CLEAR, STRONG)
    return max(predicted, fit * (UNPREDICTED + (1 - UNPREDICTED) * no_coincidence))


def ancestors(key: Key, parents: Parents, least: float = 0.0) -> set[Key]:
    """The signal, and all that explain it at any remove, each by more than the `least` share."""
    found, pending = {key}, [key]
    while pending:
        for cause, share in parents.get(pending.pop(), {}).items():
            if share > least and cause not in found:
                found.add(cause)
                pending.append(cause)
    return found


def _without_cycles(links: dict[tuple[Key, Key], float], signals: Signals) -> Parents:
    """Signals that explain each other would leave nobody to blame, so each cycle loses its weakest link."""
    kept: Parents = defaultdict(dict)
    for cause, effect in sorted(
        links, key=lambda link: (-links[link], signals[link[1]].force - signals[link[0]].force)
    ):
        if effect not in ancestors(cause, kept):
            kept[effect][cause] = links[cause, effect]
    return dict(kept)


class _Regression:
    """Fits an effect's changes on a cause's in quiet history, and predicts the incident from that."""

    def __init__(self, window: Window, anomalies: Anomalies, signals: Signals) -> None:
        self._window, self._anomalies, self._signals = window, anomalies, signals
        self._rows = {
            (one.entity, one.metric): row
            for row, one in enumerate(window.series)
            if row not in window.worst and one.client is None and one.kind in (*SYMPTOMS, TRAFFIC)
        }
        self._known: dict[int, tuple[Floats, float]] = {}

    def support(self, cause: Key, effect: Key) -> float | None:
        """From 0 to 1, or None where quiet history cannot tell."""
        if cause.entity == effect.entity and cause.kind != TRAFFIC:
            return None
        row, other = self._signals[effect].row, self._signals[cause].row
        if cause.kind == effect.kind:  # a mean goes with a mean, a percentile with the same percentile
            other = self._rows.get((cause.entity, self._window.series[row].metric), other)
        (x, x_shift), (y, y_shift) = self._changes(other), self._changes(row)
        both = ~np.isnan(x + y)
        x, y = x[both], y[both]
        if len(x) < MIN_ROWS or not (x @ x > 0 and y @ y > 0 and abs(y_shift) > 0 and np.isfinite(x_shift)):
            return None
        predicted = (x @ y) / (x @ x) * x_shift / y_shift
        correlation = (x @ y) / np.sqrt(x @ x) / np.sqrt(y @ y) if effect.kind == LATENCY else 0.0
        # Noise in the cause flattens the slope, so predicting half of the change is enough.
        # And a queue amplifies beyond any line, so a latency that follows the cause tightly needs no slope.
        return max(ramp(predicted, 0, 0.5), ramp(correlation, _LOOSE, TIGHT))

    def _changes(self, row: int) -> tuple[Floats, float]:
        """Quiet changes without their spikes, and the shift during the incident."""
        if row not in self._known:
            changes, shifts = np.diff(self._anomalies.quiet[row]), self._anomalies.shifts
            limit = quantiles(np.abs(changes)[None], _SPIKES)[0, 0]
            self._known[row] = (
                np.clip(changes, -limit, limit),
                float(shifts.current[row] - shifts.reference[row]),
            )
        return self._known[row]
