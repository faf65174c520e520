"""From the frame that a caller gave to the window that is analysed, with notes on how it was read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from connectors.context import Context
from connectors.files.counters import with_rates
from connectors.protocol import HAS_RATES
from rca_agent.window.grid import as_samples, on_grid
from rca_agent.window.listing import listed
from rca_agent.window.series import unmatched
from rca_agent.window.window import Window, open_window


@dataclass(frozen=True)
class Opened:
    window: Window
    end: float  # the time of the last row
    notes: list[str]


def open_frame(
    frame: pd.DataFrame, target: str | None, until: float | None, context: Context, rates: bool
) -> Opened:
    given = samples = as_samples(frame, until)
    counters: list[str] = []
    if rates and not frame.attrs.get(HAS_RATES):
        # A connector's series are rates already, also if they come here by way of an exported file.
        samples, counters = with_rates(given, keep=context.origins)
    if counters and target is not None and target in given.columns:
        target = dict(zip(given.columns, samples.columns, strict=True))[target]  # a sum may now be a mean
    grid = on_grid(samples)
    window = open_window(grid, target, context.series)
    notes = _notes(counters, window.left_out, unmatched(context.series, given.columns.tolist()))
    return Opened(window, float(grid.index[-1]) if len(grid) else 0.0, list(notes))


def _notes(counters: Sequence[str], settings: Sequence[str], unused: Sequence[str]) -> Iterator[str]:
    if counters:
        metrics = sorted({name.partition("{")[0] for name in counters})
        yield f"Read as counters and turned into rates: {listed(metrics)}. rates=False keeps them as given."
    if settings:
        yield (
            f"Taken for settings or clocks by their names, and not ranked: {listed(settings)}. "
            "If one is a measurement, state its kind."
        )
    if unused:
        yield f"The context describes series that are not in the data: {listed(unused)}."
