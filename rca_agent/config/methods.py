"""The choices of the `method` setting, and what each can do."""

import sys
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

from connectors.errors import InputError


@dataclass(frozen=True)
class Method:
    """A method without an `estimator` is the function of the same name in `rca_agent.discovery.libraries`."""

    estimator: Literal["lingam", "pc"] | None = None
    lagged: bool = False
    max_part_series: int = 96  # the most series in one fit; more are split into parts
    non_gaussian: bool = False  # whether it needs non-Gaussian noise to find directions
    library: str | None = None
    max_series: int = sys.maxsize  # the most series in a graph; a library takes about a minute for them
    max_rows: int = sys.maxsize  # the most rows in one fit; the newest are used


METHODS = {
    "var-lingam": Method("lingam", lagged=True, non_gaussian=True),
    "direct-lingam": Method("lingam", non_gaussian=True),
    "pc": Method("pc"),
    "pc-lagged": Method("pc", lagged=True),
    "granger": Method(lagged=True, max_part_series=40, library="statsmodels"),
    "cross-correlation": Method(lagged=True),
    "ica-lingam": Method(max_part_series=20, non_gaussian=True, library="lingam", max_series=1000),
    "rcd": Method(max_part_series=6, non_gaussian=True, library="lingam", max_series=400, max_rows=300),
    "ges": Method(max_part_series=12, library="causallearn", max_series=1000),
    "fci": Method(max_part_series=16, library="causallearn", max_series=1000),
    "pc-chi-square": Method(max_part_series=16, library="causallearn", max_series=1000),
    "reference-var-lingam": Method(
        lagged=True, max_part_series=16, non_gaussian=True, library="lingam", max_series=400
    ),
}


def find_method(name: str) -> Method:
    """Refuses a method that is unknown or cannot run here."""
    if name not in METHODS:
        raise InputError(f"{name!r} is not a method. Choose one of {', '.join(METHODS)}.")
    library = METHODS[name].library
    if library and find_spec(library) is None:
        python = ", with Python 3.12 or older" if library == "lingam" else ""
        raise InputError(f"The method {name} needs {library}. Run pip install 'rca-agent[methods]'{python}.")
    return METHODS[name]
