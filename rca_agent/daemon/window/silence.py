"""Reports the services and machines that the source has stopped returning, and the gaps in the window."""

import numpy as np
import pandas as pd

from connectors.protocol import Batch
from rca_agent.daemon.window.representatives import representatives
from rca_agent.report import sentences, words
from rca_agent.window.series import describe

_LAST_ROWS = 3
_SAMPLED_ROWS = 48
_MIN_ROW_SHARE = 1 / 4  # an entity that reported in fewer rows, such as a cron job, is expected to end
_PROBLEM_SHARE = 1 / 4  # of the entities; if fewer have stopped, they may have been retired
_NAMES_SHOWN, _GAPS_SHOWN = 10, 5


class Silence:
    """It counts entities rather than series, since series come and go with every rollout."""

    def __init__(self) -> None:
        self.problem: str | None = None
        self.notes: list[str] = []
        self._entities = pd.Series(dtype=object)  # by series; kept until the series change

    def update(self, window: Batch, is_complete: bool) -> None:
        """Unless the last fetch `is_complete`, a failed query may be why something is missing."""
        stopped, total = self._stopped(window) if is_complete else ([], 0)
        text = (
            f"the source no longer returns {len(stopped):,} of {total:,} services and machines: "
            f"{words.listing(stopped, _NAMES_SHOWN)}. Unless they were retired, check their targets."
        )
        is_problem = len(stopped) > 1 and len(stopped) >= _PROBLEM_SHARE * total
        self.problem = text if is_problem else None
        self.notes = [*([words.sentence(text)] if stopped and not is_problem else []), *_past_gaps(window)]

    def _stopped(self, window: Batch) -> tuple[list[str], int]:
        """The entities without a sample in the last rows, and the number of entities in all."""
        frame, values = window.frame, window.frame.to_numpy()
        silent = np.isnan(values[-_LAST_ROWS:]).all(axis=0)
        if not silent.any():
            return [], 0
        if not self._entities.index.equals(frame.columns):
            chosen = representatives(frame.columns.tolist(), window.context.series)
            entities = {
                one.name: one.entity for one in describe(dict.fromkeys(chosen), window.context.series)
            }
            self._entities = pd.Series([entities[name] for name in chosen], frame.columns, object)
        reporting = set(self._entities[~silent])
        gone = ~self._entities.isin(reporting).to_numpy()
        sampled = ~np.isnan(values[:: max(1, len(values) // _SAMPLED_ROWS), gone])
        shares = pd.DataFrame(sampled.T).groupby(self._entities.to_numpy()[gone]).any().mean(axis=1)
        stopped = list(map(str, shares.index[shares >= _MIN_ROW_SHARE]))
        return stopped, len(stopped) + len(reporting)


def _past_gaps(window: Batch) -> list[str]:
    """A sentence for each gap that has ended, the newest first."""
    past = [gap for gap in window.context.gaps if (window.frame.index > gap.end).any()]
    return [sentences.gap_words(gap) for gap in sorted(past, key=lambda gap: -gap.end)[:_GAPS_SHOWN]]
