"""Timing, memory and the table that every benchmark prints.

A benchmark is a module of this package with `run(quick: bool) -> Iterable[Row]`, which ends in
`if __name__ == "__main__": main(run)`. `python -m benchmarks` finds it by that `run`.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """One measurement. Seconds and megabytes are better when lower, scores when higher."""

    task: str
    value: float | None  # None: skipped, and `note` says why
    unit: str = "s"  # "s", "MB", or the name of a score, such as "top-1" or "F1"
    peer: str = ""
    peer_value: float | None = None
    goal: str = ""  # in words, such as "under 1.5 s"
    met: bool | None = None  # whether this run reached the goal
    note: str = ""


def seconds(work: Callable[[], object], repeats: int = 3, warm_up: bool = True) -> float:
    """Median wall time. The warm-up call keeps imports and compilation out of it."""
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peak_megabytes(command: Sequence[str | Path]) -> float:
    """The largest resident memory of a command, which must succeed."""
    # A child's peak starts at that of its parent, so a small process in between does the measuring.
    meter = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = int(subprocess.check_output([sys.executable, "-c", meter, *command]))
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def rca_agent(*arguments: object, timeout: float | None = None) -> str:
    """The output of the command line, run as a process of its own."""
    command = [sys.executable, "-m", "rca_agent", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=timeout).stdout


def table(rows: Iterable[Row]) -> str:
    headings = ("Task", "rca-agent", "Peer", "Peer's figure", "Speed-up", "Goal", "Note")
    return markdown([headings, *map(_cells, rows)])


def markdown(lines: Sequence[Sequence[str]]) -> str:
    """A table under the first line, without its empty columns, padded so that it also reads in a terminal."""
    used = [column for column in zip(*lines, strict=True) if any(column[1:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in used]
    ruled = [[column[0], "-" * len(column[0]), *column[1:]] for column in padded]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*ruled, strict=True))


def _cells(row: Row) -> tuple[str, ...]:
    ours = "skipped" if row.value is None else _figure(row.value, row.unit)
    theirs = "" if row.peer_value is None else _figure(row.peer_value, row.unit)
    gain = f"{row.peer_value / row.value:.1f}x" if row.unit == "s" and row.value and row.peer_value else ""
    goal = row.goal + {True: ": met", False: ": MISSED", None: ""}[row.met]
    return row.task, ours, row.peer, theirs, gain, goal, row.note


def _figure(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if abs(value) >= 100 else f"{value:.3g} {unit}"


def parser(description: str | None = None) -> argparse.ArgumentParser:
    """The options that all benchmarks take."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--quick", action="store_true", help="small inputs, to see that it runs")
    options.add_argument("--json", action="store_true", help="print JSON instead of a table")
    return options


def show(rows: Iterable[Row], as_json: bool) -> None:
    """Prints each row to standard error as soon as it is measured, and then all to standard output."""
    measured = []
    for row in rows:
        print(" | ".join(filter(None, _cells(row))), file=sys.stderr, flush=True)
        measured.append(row)
    print(formatted(measured, as_json))


def formatted(rows: Sequence[Row], as_json: bool) -> str:
    return json.dumps([asdict(row) for row in rows], default=lambda x: x.item()) if as_json else table(rows)


def main(run: Callable[[bool], Iterable[Row]]) -> None:
    arguments = parser(run.__doc__).parse_args()
    show(run(arguments.quick), arguments.json)
