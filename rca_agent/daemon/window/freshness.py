"""Detects a source that answers, but has no new samples or far fewer series than before."""

import numpy as np
import pandas as pd

from rca_agent.report import words

_MAX_NORMAL_LAG = 120.0  # seconds; some stores show a sample only after a minute or two
_SLACK_ROWS, _SLACK_SECONDS = 1.5, 20.0  # the lag varies by one row with the time of the fetch
_LAST_ROWS = 3
_MIN_REPORTING_SHARE = 1 / 3  # of the most series that reported at once within the window
_ADVICE = "Check its targets, or run `rca-agent check`."


class Freshness:
    """`problem` names fixed times rather than ages, so that its text changes only when the facts do."""

    def __init__(self) -> None:
        self.problem: str | None = None
        self.reporting: dict[float, int] = {}  # how many series have a sample, by time
        self._normal_lag = _MAX_NORMAL_LAG

    def update(
        self, fetched: pd.DataFrame, newest: float | None, now: float, step: float, span: float
    ) -> None:
        """`newest` is the time of the window's last row.

        `fetched` overlaps the rows that the window held, so it is empty only if the source has lost them.
        """
        per_row = np.count_nonzero(~np.isnan(fetched.to_numpy()), axis=1).tolist()
        counts = {time: count for time, count in zip(fetched.index.tolist(), per_row, strict=True) if count}
        self.reporting = {
            time: n for time, n in (self.reporting | counts).items() if now - span < time <= now
        }
        if newest is None:
            self.problem = f"the source has no recent samples of any series that is known. {_ADVICE}"
            return
        stamp = words.stamp(newest)
        if not counts:
            self.problem = (
                f"the source answers, but is empty: the newest sample held is from {stamp}. {_ADVICE}"
            )
            return
        lag, most = now - newest, max(self.reporting.values(), default=0)
        self._normal_lag = min(self._normal_lag, max(lag, 0))
        if lag > self._normal_lag + max(_SLACK_ROWS * step, _SLACK_SECONDS):
            self.problem = f"the data is stale: the source has had no new samples since {stamp}. {_ADVICE}"
        elif max(list(counts.values())[-_LAST_ROWS:]) < _MIN_REPORTING_SHARE * most:
            self.problem = f"most of the {most:,} series that the source had have stopped. {_ADVICE}"
        else:
            self.problem = None
