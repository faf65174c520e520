"""Progress of long work, on standard error, for a person who is watching."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rca_agent.report.words import printable

_DELAY_SECONDS = 0.5  # quick work shows nothing, and does not pay for importing Rich
_FRAME_SECONDS = 0.1


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yields `advance(steps=1)`. Shows a bar if `total` is known, else a spinner, and nothing when piped."""
    done = 0
    finished = threading.Event()

    def advance(steps: int = 1) -> None:
        nonlocal done
        done += steps

    if not sys.stderr.isatty():
        yield advance
        return
    display = threading.Thread(target=_show, args=(description, total, lambda: done, finished), daemon=True)
    display.start()
    try:
        yield advance
    finally:
        finished.set()
        display.join()


def _show(description: str, total: int | None, done: Callable[[], int], finished: threading.Event) -> None:
    if finished.wait(_DELAY_SECONDS):
        return
    from rich import progress as bars
    from rich.console import Console

    counted = [bars.BarColumn(), bars.MofNCompleteColumn()] if total else []
    label = bars.TextColumn("{task.description}", markup=False)
    columns = [bars.SpinnerColumn(), label, *counted, bars.TimeElapsedColumn()]
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(printable(description), total=total, completed=done())
        while not finished.wait(_FRAME_SECONDS):
            bar.update(task, completed=done())
