"""Process-wide tuning, which takes about a third off the time of a short command."""

import atexit
import gc
import os

_LONG_RUNNING = ("serve", "mcp", "evaluate")  # these need their garbage collected on time
_OBJECTS_PER_COLLECTION = 500_000  # more than the libraries make on import


def tune_process(command: str | None) -> None:
    """Call before NumPy is imported."""
    atexit.register(gc.freeze)  # else the libraries' objects are searched for garbage at exit
    if command not in _LONG_RUNNING:
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
    # NumPy and SciPy each start a thread per core, and those spin. Wide tables use the executor's.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
