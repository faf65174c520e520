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
    widest: int = 96  # series in one fit, beyond which partitioning is quicker
    non_gaussian: bool = False  # whether its directions rest on the shape of the noise
    library: str | None = None
    most: int = sys.maxsize  # series in a graph; a library takes about a minute for that many
    most_rows: int = sys.maxsize  # in one fit, which takes the newest


METHODS = {
    "var-lingam": Method("lingam", lagged=True, non_gaussian=True),
    "direct-lingam": Method("lingam", non_gaussian=True),
    "pc": Method("pc"),
    "pc-lagged": Method("pc", lagged=True),
    "granger": Method(lagged=True, widest=40, library="statsmodels"),
    "cross-correlation": Method(lagged=True),
    "ica-lingam": Method(widest=20, non_gaussian=True, library="lingam", most=1000),
    "rcd": Method(widest=6, non_gaussian=True, library="lingam", most=400, most_rows=300),
    "ges": Method(widest=12, library="causallearn", most=1000),
    "fci": Method(widest=16, library="causallearn", most=1000),
    "pc-chi-square": Method(widest=16, library="causallearn", most=1000),
    "reference-var-lingam": Method(lagged=True, widest=16, non_gaussian=True, library="lingam", most=400),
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
