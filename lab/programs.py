"""Finds the external programs that the lab and the tests run."""

import os
import shutil
from pathlib import Path

UNPACKED = Path(__file__).resolve().parent.parent / ".servers"
_DEBIAN = UNPACKED / "kubernetes/debian"
CNI_PLUGINS = _DEBIAN / "usr/lib/cni"
STATIC_BUSYBOX = _DEBIAN / "bin/busybox"  # the machine's own may need libraries
_FOLDERS = (
    *(UNPACKED / part / "bin" for part in ("usr", "conda", "jaeger", "logs", "python", "kubernetes")),
    *(_DEBIAN / part for part in ("usr/bin", "usr/sbin")),
    Path("/usr/sbin"),
    *Path("/usr/lib/postgresql").glob("*/bin"),
)

# Debian renames these two; the first name is the one that upstream ships.
_NAMES = {
    "alertmanager": ("alertmanager", "prometheus-alertmanager"),
    "node_exporter": ("node_exporter", "prometheus-node-exporter"),
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
}


class MissingProgram(Exception):
    """Tests turn this into a skip, or into a failure in CI."""


def find(program: str) -> str:
    """Return a program's path, from PATH or else from the folders that `make test` and `lab/install` fill."""
    folders = os.pathsep.join([*os.get_exec_path(), *map(str, _FOLDERS)])
    for name in _NAMES.get(program, (program,)):
        if path := shutil.which(name, path=folders):
            return path
    raise MissingProgram(f"{program} is not installed: put it on PATH")
