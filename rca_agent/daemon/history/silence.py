"""Which services and machines the source has stopped returning, and which stretches of time it lacks."""

import numpy as np
import pandas as pd

from connectors.protocol import Batch
from rca_agent.report import sentences, words
from rca_agent.window.series import describe

_LAST_ROWS = 3
_SAMPLED_ROWS = 48
_STEADY = 1 / 4  # of the rows; what reported for less, such as a cron job, is expected to end
_MANY = 1 / 4  # of the entities; fewer may have been retired
_NAMED, _GAPS_SHOWN = 10, 5


class Silence:
    """Counts entities, since their series come and go with every rollout."""

    def __init__(self) -> None:
        self.problem: str | None = None
        self.notes: list[str] = []
        self._entities = pd.Series(dtype=object)  # by series; slow to work out, so kept while those stay

    def update(self, held: Batch, is_complete: bool) -> None:
        """Unless the last fetch `is_complete`, a failed query may be why something is missing."""
        stopped, total = self._stopped(held) if is_complete else ([], 0)
        said = (
            f"the source no longer returns {len(stopped):,} of {total:,} services and machines: "
            f"{words.listing(stopped, _NAMED)}. Unless they were retired, check their targets."
        )
        is_problem = len(stopped) > 1 and len(stopped) >= _MANY * total
        self.problem = said if is_problem else None
        self.notes = [*([words.sentence(said)] if stopped and not is_problem else []), *_past_gaps(held)]

    def _stopped(self, held: Batch) -> tuple[list[str], int]:
        frame, values = held.frame, held.frame.to_numpy()
        silent = np.isnan(values[-_LAST_ROWS:]).all(axis=0)
        if not silent.any():
            return [], 0
        if not self._entities.index.equals(frame.columns):
            series = describe(frame.columns, held.context.series)
            self._entities = pd.Series([one.entity for one in series], frame.columns, object)
        reporting = set(self._entities[~silent])
        gone = ~self._entities.isin(reporting).to_numpy()
        sampled = ~np.isnan(values[:: max(1, len(values) // _SAMPLED_ROWS), gone])
        shares = pd.DataFrame(sampled.T).groupby(self._entities.to_numpy()[gone]).any().mean(axis=1)
        stopped = list(map(str, shares.index[shares >= _STEADY]))
        return stopped, len(stopped) + len(reporting)


def _past_gaps(held: Batch) -> list[str]:
    """The newest first."""
    past = [gap for gap in held.context.gaps if (held.frame.index > gap.end).any()]
    return [sentences.gap_words(gap) for gap in sorted(past, key=lambda gap: -gap.end)[:_GAPS_SHOWN]]
