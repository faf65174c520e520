"""Runs every benchmark, each in a process of its own, and prints one table."""

import json
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measure import Row, formatted, parser

FOLDER = Path(__file__).parent
_CHILD = "from benchmarks import measure, {name}; measure.show({name}.run({quick}), as_json=True)"


def benchmark_names() -> list[str]:
    """Finds the benchmarks by their source text, since importing them all would take seconds."""
    modules = sorted(FOLDER.glob("*.py"))
    return [path.stem for path in modules if re.search(r"^def run\(", path.read_text("utf-8"), re.MULTILINE)]


def rows_of(name: str, quick: bool) -> list[Row] | None:
    """Runs one benchmark, or returns None if it fails. Its rows and errors appear on standard error."""
    command = [sys.executable, "-c", _CHILD.format(name=name, quick=quick)]
    child = subprocess.run(command, stdout=subprocess.PIPE, text=True, cwd=FOLDER.parent)
    # Peers may print, too.
    return None if child.returncode else [Row(**row) for row in json.loads(child.stdout.splitlines()[-1])]


def main() -> None:
    known, options = benchmark_names(), parser(__doc__)
    options.add_argument("names", nargs="*", metavar="NAME", help=f"only these of: {', '.join(known)}")
    arguments = options.parse_args()
    if unknown := set(arguments.names) - set(known):
        options.error(f"no benchmark is called {', '.join(sorted(unknown))}; choose from {', '.join(known)}")

    rows, failed = [], []
    for name in arguments.names or known:
        print(f"{name} ...", file=sys.stderr, flush=True)
        start = time.monotonic()
        if (measured := rows_of(name, arguments.quick)) is None:
            failed.append(name)
            measured = [Row(name, None, note="the benchmark FAILED")]
        rows += measured
        print(f"{name} took {time.monotonic() - start:.0f} s\n", file=sys.stderr)

    print(formatted(rows, arguments.json))
    if not arguments.json:
        judged = [row.met for row in rows if row.met is not None]
        goals = (
            "Quick run: the goals are for full size"
            if arguments.quick
            else f"{sum(judged)} of {len(judged)} goals met"
        )
        print(f"\n{goals}. {os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}.")
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
