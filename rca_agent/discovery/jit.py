"""Numba's options for the hot loops.

Numba renews a cached kernel only when the kernel's own file changes, so kernels never call across files.
"""

from typing import Any, cast

import numba

from connectors.jit import Function, compiled

# Sums may be reordered and fused, which lets loops vectorise. Infinities keep their meaning.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    return compiled(function, **_OPTIONS)


def scalar_kernel(function: Function) -> Function:
    """Compile a kernel whose sums are too short to vectorise. Not trying to halves the time to compile."""
    return compiled(function, **{**_OPTIONS, "fastmath": False})


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as part of them."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))
