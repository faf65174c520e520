"""Numba's options for the hot loops.

Numba renews a cached kernel only when the kernel's own file changes, so kernels never call across files.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, which lets loops vectorise. Infinities keep their meaning.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Function, **overrides: Any) -> Function:
    """Compile on the first call, run without the GIL, and cache beside the source or in the user's cache."""
    options: dict[str, Any] = {**_OPTIONS, "nogil": True, **overrides}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no writable folder at all: compile once per process
        return cast(Function, numba.njit(**options)(function))


def scalar_kernel(function: Function) -> Function:
    """Compile a kernel whose sums are too short to vectorise. Not trying to halves the time to compile."""
    return kernel(function, fastmath=False)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as part of them."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))
