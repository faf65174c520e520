"""Compiles functions with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, **options: Any) -> Function:
    """Compile on the first call, run without the GIL, and cache beside the source or in the user's cache."""
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **options)(function))
    except RuntimeError:  # no writable folder at all: compile once per process
        return cast(Function, numba.njit(nogil=True, **options)(function))
