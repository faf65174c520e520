"""`python -m lab.unpack`: unpack Debian's builds of missing servers. Needs no root and starts no service."""

import subprocess
import sys
import tempfile
from pathlib import Path

from lab.programs import UNPACKED, MissingProgram, find

PACKAGES = {
    "prometheus": "prometheus",
    "promtool": "promtool",
    "alertmanager": "prometheus-alertmanager",
    "node_exporter": "prometheus-node-exporter",
    "victoria-metrics": "victoria-metrics",
}


def unpack(package: str) -> None:
    with tempfile.TemporaryDirectory() as downloads:
        subprocess.run(["apt-get", "download", "-qq", package], cwd=downloads, check=True)
        [archive] = Path(downloads).iterdir()
        subprocess.run(["dpkg", "-x", archive, UNPACKED], check=True)
    if package == "prometheus-alertmanager":
        relocate_alertmanager()


def relocate_alertmanager() -> None:
    """Debian compiles in the path of the templates, with no flag for it. Make it relative to UNPACKED."""
    program = UNPACKED / "usr/bin/prometheus-alertmanager"
    absolute, relative = b"/usr/share/prometheus/alertmanager", b"usr//share/prometheus/alertmanager"
    program.write_bytes(program.read_bytes().replace(absolute, relative))


def provide(program: str) -> None:
    """Unpacks the program unless it is installed. Raises MissingProgram where that cannot be done."""
    try:
        find(program)
    except MissingProgram:
        try:
            unpack(PACKAGES[program])
        except (OSError, subprocess.CalledProcessError) as error:
            raise MissingProgram(f"{program} is not on PATH, and apt-get cannot fetch it: {error}") from error


def main() -> None:
    for program in PACKAGES:
        try:
            provide(program)
        except MissingProgram as missing:
            print(f"Some tests will be skipped. {missing}", file=sys.stderr)


if __name__ == "__main__":
    main()
