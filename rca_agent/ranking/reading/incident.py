"""The ranking, read in one span."""

from dataclasses import dataclass

import numpy as np

from connectors.arrays import Floats
from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.evidence.course import Course, Span, fit_course
from rca_agent.ranking.evidence.shifts import shifted
from rca_agent.ranking.model.posterior import Suspect
from rca_agent.ranking.model.signals import ALERT
from rca_agent.ranking.parameters import DIGITS, EVEN_ODDS, Parameters
from rca_agent.ranking.rank import Ranking


@dataclass(frozen=True)
class Incident:
    """Rows are those of the window, and must have been measured."""

    ranking: Ranking
    span: int
    p: Parameters

    def span_of(self, row: int) -> Span:
        return self.ranking.observed.moves.spans[self._at(row)[0]]

    def sign(self, row: int) -> float:
        return self._shift(row) or float(self.ranking.observed.moves.sign[self._at(row)])

    def has_moved(self, row: int) -> bool:
        """In either direction."""
        return bool(self._shift(row) or self.ranking.observed.moves.either_way[self._at(row)] > self.p.noise)

    def floor(self, row: int) -> float:
        window = self.ranking.observed.window
        return kinds.least_move(window.series[row], self.p, asked=row == window.target)

    def course(self, row: int, values: Floats, sign: float) -> Course | None:
        """Of `values`, which are the row's or those of one of its replicas."""
        observed, span = self.ranking.observed, self.span_of(row)
        history = np.where(np.isnan(observed.history[row]), np.nan, values)
        floor = 0 if self._shift(row) else self.floor(row)

        def near(span: Span) -> Course | None:
            return fit_course(values, history, span, sign, floor, observed.moves.hold, self.p)

        # The baseline must end where the move begins, which the first fit may have put earlier.
        found = near(span)
        return (near(found.span) or found) if found and found.span.start < span.start else found

    def row_of(self, signal: int, span: int | None = None) -> int:
        """The series that shows a signal best. That `up` fell says more than that some metric stopped."""
        moves, series = self.ranking.observed.moves, self.ranking.observed.window.series
        span = self.span if span is None else span
        best = int(moves.rows[self.ranking.signals.positions[span, signal]])
        if series[best].kind != kinds.VANISHED:
            return best
        moved = moves.rows[moves.surprise[span] > self.p.noise].tolist()
        alive = (
            row for row in moved if (series[row].entity, series[row].kind) == (series[best].entity, "alive")
        )
        return next(alive, best)

    def rows_of(self, suspect: Suspect) -> list[int]:
        """Its series that moved, beginning with the one where the fault began."""
        rows = [self.row_of(signal, suspect.span) for signal in self.signals_of(suspect)]
        if suspect.origin is None or not (equations := self.ranking.observed.equations):
            return rows
        return [*dict.fromkeys([int(equations.rows[suspect.origin]), *rows])]

    def signals_of(self, suspect: Suspect) -> list[int]:
        """Those that moved. The first is the most telling kind among its strongest news."""
        signals, found, span = self.ranking.signals, self.ranking.hypotheses, suspect.span
        if not (own := found.signals_of(suspect.entity)).size:
            return []
        # Another's series stands for it only if that is likely its doing, or it has none of its own.
        shown = ~signals.inferred[own] | (signals.abnormal[span, own] > EVEN_ODDS)
        own = own[shown] if shown.any() else own
        strength = signals.surprise[span, own].round(DIGITS)
        news = strength * found.unexplained[span, own] * np.sqrt(signals.timing[span, ALERT, own])
        news *= ~signals.of_kind(kinds.TRAFFIC)[own] | (signals.sign[span, own] > 0)
        news *= np.nan_to_num(self.ranking.observed.moves.left[span, signals.positions[span, own]], nan=1)
        moved = strength >= min(self.p.noise, strength.max())
        telling = own[moved & (news >= news[moved].max() / 2)]
        first = int(telling[signals.kinds[telling].argmin()])
        moved &= strength * np.sqrt(signals.timing[span, first, own]) >= self.p.noise / 2
        order = np.argsort(-strength, kind="stable")
        return [first, *(signal for signal in own[order][moved[order]].tolist() if signal != first)]

    def _shift(self, row: int) -> float:
        """Its sign, where the equations are trusted and the series shifted in them; else 0."""
        equations, suspects = self.ranking.observed.equations, self.ranking.posterior.suspects
        if not equations or not suspects or suspects[0].origin is None or row not in equations.rows:
            return 0.0
        at = equations.rows.tolist().index(row)
        pushed = at in (one.origin for one in suspects if one.share)
        return float(np.sign(equations.shift[at])) * bool(
            pushed or shifted(equations.moved[at], self.p) > EVEN_ODDS
        )

    def _at(self, row: int) -> tuple[int, int]:
        """A series that moved at another time keeps its own span, and a bump on a ramp is part of it."""
        moves = self.ranking.observed.moves
        surprise = moves.surprise[:, position := moves.position(row)].round(DIGITS)
        around = (moves.starts < moves.starts[self.span]) & (moves.ends >= moves.ends[self.span])
        ramps = surprise * around * [one.shape == "ramp" for one in moves.spans]
        if ramps.max() > max(surprise[self.span], 2 * self.p.noise) and not self._shift(row):
            return int(ramps.argmax()), position
        apart = surprise.max() > max(2 * surprise[self.span], self.p.noise) and not self._shift(row)
        return int(surprise.argmax()) if apart else self.span, position
