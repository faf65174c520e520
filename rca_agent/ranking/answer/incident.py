"""The ranking, read at the onset that the answer settles on."""

from dataclasses import dataclass

import numpy as np

from rca_agent.ranking.evidence import kinds
from rca_agent.ranking.model.posterior import Suspect
from rca_agent.ranking.model.signals import ALERT
from rca_agent.ranking.parameters import Parameters
from rca_agent.ranking.rank import Ranking


@dataclass(frozen=True)
class Incident:
    """Rows are those of the window, and must have been measured."""

    ranking: Ranking
    onset: int
    p: Parameters

    @property
    def split(self) -> int:
        return self.ranking.observed.moves.split(self.onset)

    def began(self, row: int) -> int:
        return self.ranking.observed.moves.began(*self._at(row))

    def sign(self, row: int) -> float:
        return float(self.ranking.observed.moves.sign[self._at(row)])

    def is_surprising(self, row: int, times: float = 1) -> bool:
        return bool(self.ranking.observed.moves.surprise[self._at(row)] > times * self.p.noise)

    def floor(self, row: int) -> float:
        return kinds.least_move(self.ranking.observed.window.series[row], self.p.least_move)

    def row_of(self, signal: int, onset: int | None = None) -> int:
        """The series that shows a signal best. That `up` fell says more than that some metric stopped."""
        moves, series = self.ranking.observed.moves, self.ranking.observed.window.series
        onset = self.onset if onset is None else onset
        best = int(moves.rows[self.ranking.signals.positions[onset, signal]])
        if series[best].kind != kinds.VANISHED:
            return best
        moved = moves.rows[moves.surprise[onset] > self.p.noise].tolist()
        alive = (
            row for row in moved if (series[row].entity, series[row].kind) == (series[best].entity, "alive")
        )
        return next(alive, best)

    def signals_of(self, suspect: Suspect) -> list[int]:
        """Those that moved. The first is the most telling kind among its strongest news."""
        signals, found, onset = self.ranking.signals, self.ranking.hypotheses, suspect.onset
        own = np.flatnonzero(found.owner == suspect.number)
        strength = signals.surprise[onset, own].round(3)
        news = strength * found.unexplained[onset, own] * np.sqrt(signals.timing[onset, ALERT, own])
        news *= ~signals.of_kind(kinds.TRAFFIC)[own] | (signals.sign[onset, own] > 0)
        moved = strength >= min(self.p.noise, strength.max())
        telling = own[moved & (news >= news[moved].max() / 2)]
        first = int(telling[signals.kinds[telling].argmin()])
        moved &= strength * np.sqrt(signals.timing[onset, first, own]) >= self.p.noise / 2
        order = np.argsort(-strength, kind="stable")
        return [first, *(signal for signal in own[order][moved[order]].tolist() if signal != first)]

    def _at(self, row: int) -> tuple[int, int]:
        """A series that moved at another time than the incident keeps its own onset."""
        moves = self.ranking.observed.moves
        surprise = moves.surprise[:, position := moves.position(row)].round(3)
        apart = surprise.max() > max(2 * surprise[self.onset], self.p.noise)
        return int(surprise.argmax()) if apart else self.onset, position
