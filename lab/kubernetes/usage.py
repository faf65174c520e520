"""A /proc for a node's exporter, with the CPU and memory of its pods in place of the whole machine's."""

import threading
import time
from collections.abc import Mapping
from pathlib import Path

from lab.rig.site import write

_MEMORY_KB = 2 * 1024 * 1024
_TICKS = 100  # a second


class Usage:
    def __init__(self, groups: Mapping[str, Path], folder: Path) -> None:
        self.cores = 2.0
        self._pods = {hierarchy: group / "kubepods" for hierarchy, group in groups.items()}
        self._folder = folder
        self._time, self._used, self._busy, self._idle = time.monotonic(), 0.0, 0.0, 0.0
        folder.mkdir()
        for name in ("net", "self"):
            (folder / name).symlink_to(f"/proc/{name}")

    def publish(self, stop: threading.Event) -> None:
        """Write `stat` and `meminfo`. They show one CPU, fully busy when the pods use all `cores`."""
        try:
            used = int((self._pods["cpuacct"] / "cpuacct.usage").read_text()) / 1e9
            memory = int((self._pods["memory"] / "memory.usage_in_bytes").read_text()) // 1024
        except FileNotFoundError:  # the kubelet has not made the group yet
            used, memory = 0, 0
        now = time.monotonic()
        busy = min((used - self._used) / self.cores, now - self._time)
        self._busy, self._idle = self._busy + busy, self._idle + now - self._time - busy
        self._time, self._used = now, used
        ticks = f"{self._busy * _TICKS:.0f} 0 0 {self._idle * _TICKS:.0f} 0 0 0 0 0 0"
        self._replace("stat", f"cpu {ticks}\ncpu0 {ticks}\n")
        self._replace("meminfo", f"MemTotal: {_MEMORY_KB} kB\nMemAvailable: {_MEMORY_KB - memory} kB\n")
        stop.wait(0.25)

    def _replace(self, name: str, text: str) -> None:
        write(self._folder / "draft", text).replace(self._folder / name)
