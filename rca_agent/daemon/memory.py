"""Keeps the daemon's processes small."""

import ctypes
import gc
import platform
import sys
from importlib import import_module

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
# glibc's parameters, from malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_ALLOCATOR = {_M_ARENA_MAX: 1, _M_MMAP_THRESHOLD: 4 << 20, _M_TRIM_THRESHOLD: 8 << 20}
_OBJECTS_PER_COLLECTION = 20_000  # with Python's 700, collections slow the reading of a large fleet


def save_memory() -> None:
    """Tunes the allocator and the garbage collector. Call it first in a process, before importing pandas."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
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
    """Returns the freed memory in the middle of the heap to the system."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
