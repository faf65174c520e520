"""Drop rows of a large array without a second one."""

from collections.abc import Sequence
from typing import TypeVar

from connectors.arrays import Floats

Array = TypeVar("Array", bound=Floats)


def compacted(values: Array, kept: Sequence[int]) -> Array:
    """Return `values[kept]` for ascending `kept`, overwriting `values`."""
    for row, source in enumerate(kept):
        if row != source:
            values[row] = values[source]
    return values[: len(kept)]  # type: ignore[return-value]
