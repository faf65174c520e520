"""Validates the `topology` argument of the Python API."""

from collections.abc import Iterable

import msgspec
import numpy as np
import pandas as pd

from connectors.errors import InputError


def as_calls(topology: Iterable[tuple[str, str]] | None) -> tuple[tuple[str, str], ...]:
    """Accept (caller, callee) pairs, or an array or a data frame with two such columns."""
    if topology is None:
        return ()
    rows = topology.to_numpy() if isinstance(topology, pd.DataFrame) else topology
    try:
        pairs = [row.tolist() if isinstance(row, np.ndarray) else row for row in rows]
        return msgspec.convert(pairs, tuple[tuple[str, str], ...])
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(f"topology must be (caller, callee) pairs of names: {error}") from error
