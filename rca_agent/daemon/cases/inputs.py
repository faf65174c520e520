"""What an analysis was given, small enough to store with its report.

The bulk of the samples stays in the source. Only those that it might answer differently later are kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from connectors.arrays import Floats
from connectors.context import Context
from connectors.errors import InputError
from connectors.protocol import Batch, Connector
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.daemon.history.overlay import no_samples
from rca_agent.daemon.store.codec import pack, unpack
from rca_agent.daemon.store.graphs import ScheduledGraph
from rca_agent.evaluation.daemon_setup import Setup
from rca_agent.scheduled import Learned

_UNSETTLED_ROWS = 3  # a scrape that was under way changes them
_ROWS_PER_FETCH = 120  # the source may have many more series than the memory budget admits
_SERIES_AT_ONCE = 1024  # a multiple of 8, so that the bits of each piece fill whole bytes
_MOST_LOST = 0.1  # share of the samples, beyond which the rest would be another question


@dataclass(frozen=True)
class Inputs:
    batch: Batch
    target: str | None
    at: float
    setup: Setup | None


@dataclass(frozen=True)
class _Remembered:
    at: float
    target: str | None
    context: Context
    settings: str
    scheduled: ScheduledGraph | None
    times: list[float]
    names: list[str]
    empty: bytes  # a bit for each cell, series by series: samples may arrive late
    last_rows: bytes
    target_values: list[float]  # an alert's rule may be gone or changed
    symptom_values: dict[str, list[float]] = field(default_factory=dict)  # also those of the leads


def pack_inputs(
    batch: Batch,
    target: str | None,
    at: float,
    scheduled: ScheduledGraph | None,
    settings: AnalysisSettings,
    leads: Sequence[str] = (),
) -> bytes:
    """`leads` are the series of second looks, which the source does not give by itself."""
    frame = batch.frame
    extra = [*batch.context.symptoms, *(name for name in leads if name in frame.columns)]
    # The other series' queries are large, and come back with the samples.
    asked = {target, *extra}
    origins = {name: origin for name, origin in batch.context.origins.items() if name in asked}
    return pack(
        _Remembered(
            at=at,
            target=target,
            context=replace(batch.context, origins=origins),
            settings=settings.model_dump_json(exclude_defaults=True),
            scheduled=scheduled,
            times=frame.index.to_numpy(float).tolist(),
            names=frame.columns.tolist(),
            empty=_empty_cells(frame),
            last_rows=frame.iloc[-_UNSETTLED_ROWS:].to_numpy(float).T.tobytes(),
            target_values=frame[target].tolist() if target in frame.columns else [],
            symptom_values={name: frame[name].tolist() for name in extra},
        )
    )


def _empty_cells(frame: pd.DataFrame) -> bytes:
    pieces = (
        frame.iloc[:, first : first + _SERIES_AT_ONCE] for first in range(0, frame.shape[1], _SERIES_AT_ONCE)
    )
    return b"".join(np.packbits(np.isnan(piece.to_numpy()).T).tobytes() for piece in pieces)


def _step(times: Floats) -> float:
    return round(float(np.diff(times).min(initial=np.inf)), 6)


@np.errstate(over="ignore")  # as in the window
def restore_inputs(remembered: bytes, held: Batch, source: Connector) -> Inputs:
    """The source is asked for the samples that are no longer `held` in memory."""
    kept = unpack(remembered, _Remembered)
    times, names = np.array(kept.times), kept.names
    empty = np.unpackbits(np.frombuffer(kept.empty, np.uint8), count=len(names) * len(times))
    present = empty.reshape(len(names), -1) == 0
    step = _step(times)
    if _step(held.frame.index.to_numpy(float)) != step:  # a rate depends on the step
        held = no_samples()
    values = held.frame.reindex(index=times, columns=names).to_numpy(np.float32, copy=True).T
    values[:, -_UNSETTLED_ROWS:] = np.frombuffer(kept.last_rows).reshape(len(names), -1)
    for name, samples in [(kept.target or "", kept.target_values), *kept.symptom_values.items()]:
        if name in names:
            values[names.index(name)] = samples

    origins = dict(held.context.origins)
    for first in range(0, len(times), _ROWS_PER_FETCH):
        rows = slice(first, first + _ROWS_PER_FETCH)
        if (missing := np.isnan(values[:, rows]) & present[:, rows]).any():
            part = source.fetch(times[rows][0], times[rows][-1], step)
            fetched = part.frame.reindex(index=times[rows], columns=names).to_numpy(float).T
            np.copyto(values[:, rows], fetched, where=missing)
            origins |= part.context.origins
    if (np.isnan(values) & present).sum() > _MOST_LOST * present.sum():
        raise InputError(
            "the source no longer has its samples. Confirm causes within the source's retention."
        )

    values[~present] = np.nan
    frame = pd.DataFrame(values.T, times, names, copy=False)
    origins = {name: origins[name] for name in names if name in origins} | kept.context.origins
    learned = Learned(kept.scheduled.graph, kept.scheduled.data_end) if kept.scheduled else None
    setup = Setup(AnalysisSettings.model_validate_json(kept.settings), learned)
    return Inputs(Batch(frame, replace(kept.context, origins=origins)), kept.target, kept.at, setup)
