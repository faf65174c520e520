"""The faults injected into this process. They come from its image, or a file that no monitoring sees."""

import gc
import json
import os
import random
import tempfile
import threading
import time
from pathlib import Path

_BUILT_IN = json.loads(os.environ.get("FLAWS", "{}"))
KNOBS_BYTES = 256  # the file keeps its size, so that it is never read half written
_STEP = 0.5
_current: dict[str, float] = dict(_BUILT_IN)
_leaked_objects: list[object] = []
_leaked_files: list[int] = []


def flaw(name: str) -> float:
    return _current.get(name, 0)


def happens(name: str) -> bool:
    return random.random() < flaw(name)


def follow(file: Path) -> None:
    threading.Thread(target=_follow, args=(file,), daemon=True).start()


def apply_to_request() -> None:
    """Apply the flaws that affect every request: delay, CPU time, memory and failures."""
    time.sleep(flaw("delay") * random.uniform(0.6, 1.4))
    busy_until = time.thread_time() + flaw("cpu_seconds")
    while time.thread_time() < busy_until:
        pass
    if _leaked_objects:
        gc.collect()  # it takes ever longer as the heap grows
    if happens("huge_request"):
        _leaked_objects.append(b"x" * 2**28)
    if happens("failures"):
        raise LookupError("no price for this seat")


def _follow(file: Path) -> None:
    global _current
    knobs = os.open(file, os.O_RDONLY)  # kept open, since descriptors may run out
    while True:
        _current = _BUILT_IN | json.loads(os.pread(knobs, KNOBS_BYTES, 0))
        _leaked_objects.extend([] for _ in range(round(_STEP * flaw("leaked_objects"))))
        for _ in range(round(_STEP * flaw("leaked_files"))):
            try:
                _leaked_files.append(os.dup(0))
            except OSError:
                break
        if size := round(_STEP * flaw("scratch_bytes")):
            with tempfile.NamedTemporaryFile(dir="/scratch", delete=False) as scratch:
                scratch.write(bytes(size))
        if not flaw("leaked_objects"):
            _leaked_objects.clear()
        while _leaked_files and not flaw("leaked_files"):
            os.close(_leaked_files.pop())
        time.sleep(_STEP)
