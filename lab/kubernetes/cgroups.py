"""Control groups (version 1) of the lab's own, below the caller's, so that the caller's limits still hold."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lab.process import wait_for
from lab.programs import MissingProgram

HIERARCHIES = ("cpu", "cpuacct", "cpuset", "memory", "devices", "freezer", "blkio", "pids", "systemd")
_ROOT = Path("/sys/fs/cgroup")
_MEMBERSHIPS = Path("/proc/self/cgroup")


def require() -> None:
    # A container may list groups that its mounts do not show.
    own = _own()
    if not all(name in own and os.access(own[name] / "tasks", os.W_OK) for name in HIERARCHIES):
        raise MissingProgram("the lab's cluster needs root and writable cgroups of version 1")


@contextmanager
def made() -> Iterator[dict[str, Path]]:
    """Create a group in each hierarchy for the `with` block, and yield their paths."""
    name, own = f"lab-{uuid.uuid4().hex[:8]}", _own()
    groups = {hierarchy: own[hierarchy] / name for hierarchy in HIERARCHIES}
    try:
        for group in groups.values():
            group.mkdir(exist_ok=True)  # two hierarchies may be one
        for file in ("cpuset.cpus", "cpuset.mems"):
            (groups["cpuset"] / file).write_text((groups["cpuset"].parent / file).read_text())
        yield groups
    finally:
        wait_for(lambda: all(map(_remove, groups.values())), "the node's processes to end")


def _own() -> dict[str, Path]:
    """Return this process's group in each hierarchy."""
    lines = _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else []
    return {
        hierarchy: _ROOT / hierarchy / path.lstrip("/")
        for _, hierarchies, path in (line.split(":", 2) for line in lines)
        for hierarchy in hierarchies.removeprefix("name=").split(",")
    }


def _remove(group: Path) -> bool:
    for folder, _, _ in os.walk(group, topdown=False):
        with suppress(OSError):  # a process in it is still ending
            Path(folder).rmdir()
    return not group.exists()
