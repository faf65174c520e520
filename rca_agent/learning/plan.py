"""Chooses how many lags, and how many series in one fit, the available rows can support."""

from dataclasses import dataclass

from connectors.arrays import Indices
from connectors.errors import InputError
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.config.methods import METHODS
from rca_agent.discovery.priors import Prior
from rca_agent.discovery.sample import Sample
from rca_agent.learning.parts import Job
from rca_agent.window.prepare import Prepared

_ROWS_PER_COEFFICIENT = 3
_MIN_WIDTH = 6  # series in a fit; lags are given up before it gets narrower


@dataclass(frozen=True)
class Plan:
    data: Prepared
    settings: AnalysisSettings
    lags: int
    rows: Indices  # those that are present with all their lags
    width: int  # series in one fit

    @classmethod
    def of(cls, data: Prepared, settings: AnalysisSettings) -> "Plan":
        method = METHODS[settings.method]
        for lags in range(settings.max_lag, 0, -1) if method.lagged else [0]:
            rows = Sample.of(data.series.T, lags, data.present).rows
            width = min(method.max_part_series, len(rows) // (_ROWS_PER_COEFFICIENT * (lags + 1)))
            if width >= min(_MIN_WIDTH, max(2, len(data.names))):
                break
        return cls(data, settings, lags, rows, width)

    def job(self, members: Indices, prior: Prior) -> Job:
        """Return the input for a fit of the series at the positions `members`."""
        data, settings = self.data, self.settings
        if len(members) * (self.lags + 1) > len(self.rows) / 2:
            raise InputError(
                f"{len(self.rows)} rows are too few for the edges that analysis.required gives "
                f"{data.names[members[prior.required.sum(axis=1).argmax()]]}. Narrow the patterns."
            )
        return Job(
            data.series[members],
            self.rows,
            self.lags,
            prior,
            settings.method,
            settings.alpha,
            len(data.names),
        )
