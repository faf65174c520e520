"""Maps the times of a recording to those of its stretched version."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_Times = TypeVar("_Times", float, NDArray[np.float64])
_DAY = 86_400


@dataclass(frozen=True)
class Clock:
    factor: float
    end: float  # of the recording

    def moved(self, seconds: _Times) -> _Times:
        """Stretch times about the end, and shift them back a day, so that all samples lie in the past."""
        end = round(self.end)
        return (seconds - end) * self.factor + (end - _DAY)
