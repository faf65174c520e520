"""The CPU time of parsing, mining and judging log lines."""

import random
import string
import time
from collections.abc import Callable, Iterator

from benchmarks.measure import Row, main
from connectors.logs.comparison import compare_entries
from connectors.logs.model import LogEntry, Period

_draw = random.Random(0)


def _word() -> str:
    return "".join(_draw.choices(string.ascii_lowercase, k=7))


# The number of lines, and how to write the one with a given number.
_KINDS: dict[str, tuple[int, Callable[[int], str]]] = {
    "access log": (
        1_000_000,
        lambda n: f'10.0.0.{n % 250} - - "GET /cart/{n} HTTP/1.1" 200 {n % 9000} "curl/8"',
    ),
    "JSON": (1_000_000, lambda n: f'{{"ts":{n},"level":"info","msg":"paid order {n}","user":"{_word()}"}}'),
    "logfmt": (1_000_000, lambda n: f'ts={n} level=info msg="paid order {n}" user={_word()}'),
    "no two lines alike": (100_000, lambda n: " ".join(_word() for _ in range(5 + n % 15))),
}


def run(quick: bool) -> Iterator[Row]:
    """Compares lines that are already in memory."""
    for kind, (most, line) in _KINDS.items():
        count = most // 100 if quick else most
        entries = [LogEntry(1200 * number / count, line(number)) for number in range(count)]
        started = time.process_time()
        compare_entries(entries, Period(0, 900), Period(900, 1200))
        yield Row(f"Log patterns: {kind}, {count:,} lines", time.process_time() - started, note="CPU time")


if __name__ == "__main__":
    main(run)
