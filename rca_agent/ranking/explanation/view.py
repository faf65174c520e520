"""Read single series off the ranking, for one span."""

from dataclasses import dataclass

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.anomaly import Anomaly, Span, fit_anomaly
from rca_agent.ranking.evidence.shifts import shifted
from rca_agent.ranking.model.posterior import Suspect
from rca_agent.ranking.model.signals import ALERT
from rca_agent.ranking.parameters import DIGITS, EVEN_ODDS, Parameters
from rca_agent.ranking.rank import Ranking


@dataclass(frozen=True)
class IncidentView:
    """A ranking with one span chosen. Rows are those of the window, and must have been measured."""

    ranking: Ranking
    span: int
    p: Parameters

    def span_of(self, row: int) -> Span:
        return self.ranking.observations.deviations.spans[self._at(row)[0]]

    def sign(self, row: int) -> float:
        return self._shift(row) or float(self.ranking.observations.deviations.sign[self._at(row)])

    def has_moved(self, row: int) -> bool:
        """Return whether the row has moved, in either direction."""
        return bool(
            self._shift(row)
            or self.ranking.observations.deviations.two_sided_score[self._at(row)] > self.p.noise
        )

    def floor(self, row: int) -> float:
        window = self.ranking.observations.window
        return kinds.noise_floor(window.series[row], self.p, asked=row == window.target)

    def anomaly(self, row: int, values: Floats, sign: float) -> Anomaly | None:
        """Fit the anomaly of `values`, which are the row's or those of one of its replicas."""
        observations, span = self.ranking.observations, self.span_of(row)
        history = np.where(np.isnan(observations.history[row]), np.nan, values)
        floor = 0 if self._shift(row) else self.floor(row)

        def near(span: Span) -> Anomaly | None:
            return fit_anomaly(
                values, history, span, sign, floor, observations.deviations.oversampling, self.p
            )

        # The baseline must end where the move begins, which the first fit may have put earlier.
        found = near(span)
        return (near(found.span) or found) if found and found.span.start < span.start else found

    def row_of(self, signal: int, span: int | None = None) -> int:
        """Return the row that shows a signal best. That `up` fell says more than that some metric stopped."""
        deviations, series = self.ranking.observations.deviations, self.ranking.observations.window.series
        span = self.span if span is None else span
        best = int(deviations.rows[self.ranking.signals.positions[span, signal]])
        if series[best].kind != kinds.VANISHED:
            return best
        moved = deviations.rows[deviations.score[span] > self.p.noise].tolist()
        alive = (
            row for row in moved if (series[row].entity, series[row].kind) == (series[best].entity, "alive")
        )
        return next(alive, best)

    def rows_of(self, suspect: Suspect) -> list[int]:
        """Return the suspect's rows that moved, beginning with the one where the fault began."""
        rows = [self.row_of(signal, suspect.span) for signal in self.signals_of(suspect)]
        if suspect.origin is None or not (equations := self.ranking.observations.equations):
            return rows
        return [*dict.fromkeys([int(equations.rows[suspect.origin]), *rows])]

    def signals_of(self, suspect: Suspect) -> list[int]:
        """Return the suspect's signals that moved. The first is the most specific of its strongest
        unexplained ones.
        """
        signals, found, span = self.ranking.signals, self.ranking.hypotheses, suspect.span
        if not (own := found.signals_of(suspect.entity)).size:
            return []
        # An inferred signal is shown only if it is likely, or if the suspect has no other.
        shown = ~signals.inferred[own] | (signals.abnormal[span, own] > EVEN_ODDS)
        own = own[shown] if shown.any() else own
        strength = signals.score[span, own].round(DIGITS)
        unexplained = strength * found.unexplained[span, own] * np.sqrt(signals.timing[span, ALERT, own])
        unexplained *= ~signals.of_kind(kinds.TRAFFIC)[own] | (signals.sign[span, own] > 0)
        unexplained *= np.nan_to_num(
            self.ranking.observations.deviations.left[span, signals.positions[span, own]], nan=1
        )
        moved = strength >= min(self.p.noise, strength.max())
        strongest = own[moved & (unexplained >= unexplained[moved].max() / 2)]
        first = int(strongest[signals.kinds[strongest].argmin()])
        moved &= strength * np.sqrt(signals.timing[span, first, own]) >= self.p.noise / 2
        order = np.argsort(-strength, kind="stable")
        return [first, *(signal for signal in own[order][moved[order]].tolist() if signal != first)]

    def _shift(self, row: int) -> float:
        """Return the sign of the row's shift if the equations are trusted and it shifted in them, else 0."""
        equations, suspects = self.ranking.observations.equations, self.ranking.posterior.suspects
        if not equations or not suspects or suspects[0].origin is None or row not in equations.rows:
            return 0.0
        at = equations.rows.tolist().index(row)
        pushed = at in (one.origin for one in suspects if one.share)
        return float(np.sign(equations.shift[at])) * bool(
            pushed or shifted(equations.moved[at], self.p) > EVEN_ODDS
        )

    def _at(self, row: int) -> tuple[int, int]:
        """Return the row's (span, position). One that moved at another time keeps its own span, as does a
        ramp.
        """
        deviations = self.ranking.observations.deviations
        score = deviations.score[:, position := deviations.position(row)].round(DIGITS)
        around = (deviations.starts < deviations.starts[self.span]) & (
            deviations.ends >= deviations.ends[self.span]
        )
        ramps = score * around * [one.shape == "ramp" for one in deviations.spans]
        if ramps.max() > max(score[self.span], 2 * self.p.noise) and not self._shift(row):
            return int(ramps.argmax()), position
        apart = score.max() > max(2 * score[self.span], self.p.noise) and not self._shift(row)
        return int(score.argmax()) if apart else self.span, position
