"""Whether a source that answers also has anything to say."""

import numpy as np
import pandas as pd

from rca_agent.report import words

_LONGEST_USUAL_LAG = 120.0  # seconds; some stores show a sample only after a minute or two
_SLACK_ROWS, _SLACK_SECONDS = 1.5, 20.0  # the lag varies by one row with the time of asking
_LAST_ROWS = 3
_FEW = 1 / 3  # of the most series that reported at once within the window


class Freshness:
    """Its sentences name fixed times, so that they change only when the facts do."""

    def __init__(self) -> None:
        self.problem: str | None = None
        self._usual_lag = _LONGEST_USUAL_LAG
        self._reporting = pd.Series(dtype=int)  # how many series have a sample, by time

    def judge(
        self, fetched: pd.DataFrame, held_until: float | None, now: float, step: float, span: float
    ) -> None:
        """`fetched` begins with the last rows that were held, so a source that keeps them has some."""
        counts = pd.Series(np.count_nonzero(~np.isnan(fetched.to_numpy()), axis=1), fetched.index)
        counts = counts[counts > 0]
        known = counts.combine_first(self._reporting)
        self._reporting = known[(known.index > now - span) & (known.index <= now)]
        advice = "Check its targets, or run `rca-agent check`."
        if held_until is None:
            self.problem = f"the source has no recent samples of any series that is known. {advice}"
            return
        newest = words.stamp(held_until)
        if counts.empty:
            self.problem = (
                f"the source answers, but is empty: the newest sample held is from {newest}. {advice}"
            )
            return
        lag = now - held_until
        self._usual_lag = min(self._usual_lag, max(lag, 0))
        if lag > self._usual_lag + max(_SLACK_ROWS * step, _SLACK_SECONDS):
            self.problem = f"the data is stale: the source has had no new samples since {newest}. {advice}"
        elif counts.iloc[-_LAST_ROWS:].max() < _FEW * (most := self._reporting.max()):
            self.problem = f"most of the {most:,.0f} series that the source had have stopped. {advice}"
        else:
            self.problem = None
