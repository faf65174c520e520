"""Keeps the daemon's processes small."""

import ctypes
import platform
import sys
from importlib import import_module

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
# glibc's parameters, from malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_ALLOCATOR = {_M_ARENA_MAX: 1, _M_MMAP_THRESHOLD: 4 << 20, _M_TRIM_THRESHOLD: 8 << 20}


def save_memory() -> None:
    """Call it first in a process, before pandas is imported."""
    if _GLIBC:
        # By default each thread has a heap of its own, which keeps freed arrays of up to 32 MB.
        for parameter, value in _ALLOCATOR.items():
            _GLIBC.mallopt(parameter, value)
    if "pyarrow" not in sys.modules:
        # If it is installed, pandas loads it to hold strings, at 40 MB. Parquet can still be read later.
        sys.modules["pyarrow"] = None  # type: ignore[assignment]
        import_module("pandas")
        del sys.modules["pyarrow"]


def release_memory() -> None:
    """Gives back what was freed in the middle of the heap."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
