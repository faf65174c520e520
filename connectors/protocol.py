"""The interface of a source of series."""

from dataclasses import dataclass, field
from typing import Protocol

import pandas as pd

from connectors.context import Context

# This key in a frame's `attrs` says that its counters are rates already. It cannot be guessed, because a rate
# that only rises looks like a counter.
HAS_RATES = "rca_agent.has_rates"


@dataclass(frozen=True)
class Batch:
    """Gauges and rates over a stretch of time.

    `frame` has one float column per series, NaN for no sample, and ascending Unix seconds as index.
    `context.series` may state what each is. Otherwise its name and labels tell:
    `service` or `node` names the entity, `namespace` and `cluster` qualify it,
    `pod` or `instance` names one replica, and `client` with `server` describes a call.
    """

    frame: pd.DataFrame
    context: Context = field(default_factory=Context)

    def __post_init__(self) -> None:
        if isinstance(self.frame, pd.DataFrame):  # a plug-in's mistake is reported where it is read
            self.frame.attrs[HAS_RATES] = True


class Connector(Protocol):
    def step(self) -> float:
        """The finest spacing, in seconds, at which this source has new samples."""

    def fetch(self, start: float, end: float, step: float) -> Batch:
        """Every series from `start` to `end`, both included. Raises SourceError if nothing can be read."""
