"""The inputs of an analysis, in a form small enough to store with its report.

Most samples are fetched from the source again when they are needed. Only those are stored that the source
might return differently later.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from connectors.arrays import Floats
from connectors.context import Context
from connectors.errors import InputError
from connectors.protocol import Batch, Connector
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.daemon.store.codec import pack, unpack
from rca_agent.daemon.store.graphs import ScheduledGraph
from rca_agent.daemon.window.overlay import no_samples
from rca_agent.evaluation.daemon_setup import Setup
from rca_agent.scheduled import Learned

_CHANGING_ROWS = 3  # the newest rows may still change when a running scrape completes
_ROWS_PER_FETCH = 120  # the source may have many more series than the memory budget admits
_SERIES_AT_ONCE = 1024  # a multiple of 8, so that the bits of each piece fill whole bytes
_MAX_LOST_SHARE = 0.1  # of the samples; with more missing, the case would not be the same incident


@dataclass(frozen=True)
class Inputs:
    batch: Batch
    target: str | None
    at: float
    setup: Setup | None


@dataclass(frozen=True)
class _StoredInputs:
    at: float
    target: str | None
    context: Context
    settings: str
    scheduled: ScheduledGraph | None
    times: list[float]
    names: list[str]
    empty: bytes  # (series, rows) bits that mark missing samples, which may have arrived since
    last_rows: bytes  # (series, _CHANGING_ROWS) float64
    whole_series: dict[str, list[float]]  # the target, symptoms and leads; an alert's rule may change


def pack_inputs(
    batch: Batch,
    target: str | None,
    at: float,
    scheduled: ScheduledGraph | None,
    settings: AnalysisSettings,
    leads: Sequence[str] = (),
) -> bytes:
    """`leads` names the series that second looks found, which an ordinary fetch does not return."""
    frame = batch.frame
    whole = [name for name in (target, *batch.context.symptoms, *leads) if name and name in frame.columns]
    # The other series' queries are large, and come back with the samples.
    origins = {name: origin for name, origin in batch.context.origins.items() if name in whole}
    return pack(
        _StoredInputs(
            at=at,
            target=target,
            context=replace(batch.context, origins=origins),
            settings=settings.model_dump_json(exclude_defaults=True),
            scheduled=scheduled,
            times=frame.index.to_numpy(float).tolist(),
            names=frame.columns.tolist(),
            empty=_empty_cells(frame),
            last_rows=frame.iloc[-_CHANGING_ROWS:].to_numpy(float).T.tobytes(),
            whole_series={name: frame[name].tolist() for name in whole},
        )
    )


def _empty_cells(frame: pd.DataFrame) -> bytes:
    pieces = (
        frame.iloc[:, first : first + _SERIES_AT_ONCE] for first in range(0, frame.shape[1], _SERIES_AT_ONCE)
    )
    return b"".join(np.packbits(np.isnan(piece.to_numpy()).T).tobytes() for piece in pieces)


def _step(times: Floats) -> float:
    return round(float(np.diff(times).min(initial=np.inf)), 6)


@np.errstate(over="ignore")  # values beyond float32 become infinite, as in the rolling window
def restore_inputs(packed: bytes, in_memory: Batch, source: Connector) -> Inputs:
    """Rebuilds the inputs. Samples that are no longer `in_memory` are fetched from the source."""
    stored = unpack(packed, _StoredInputs)
    times, names = np.array(stored.times), stored.names
    empty = np.unpackbits(np.frombuffer(stored.empty, np.uint8), count=len(names) * len(times))
    present = empty.reshape(len(names), -1) == 0
    step = _step(times)
    if _step(in_memory.frame.index.to_numpy(float)) != step:  # a rate depends on the step
        in_memory = no_samples()
    values = in_memory.frame.reindex(index=times, columns=names).to_numpy(np.float32, copy=True).T
    values[:, -_CHANGING_ROWS:] = np.frombuffer(stored.last_rows).reshape(len(names), -1)
    for name, samples in stored.whole_series.items():
        values[names.index(name)] = samples

    origins = dict(in_memory.context.origins)
    for first in range(0, len(times), _ROWS_PER_FETCH):
        rows = slice(first, first + _ROWS_PER_FETCH)
        if (missing := np.isnan(values[:, rows]) & present[:, rows]).any():
            part = source.fetch(times[rows][0], times[rows][-1], step)
            fetched = part.frame.reindex(index=times[rows], columns=names).to_numpy(float).T
            np.copyto(values[:, rows], fetched, where=missing)
            origins |= part.context.origins
    if (np.isnan(values) & present).sum() > _MAX_LOST_SHARE * present.sum():
        raise InputError(
            "the source no longer has its samples. Confirm causes within the source's retention."
        )

    values[~present] = np.nan
    frame = pd.DataFrame(values.T, times, names, copy=False)
    origins = {name: origins[name] for name in names if name in origins} | stored.context.origins
    learned = Learned(stored.scheduled.graph, stored.scheduled.data_end) if stored.scheduled else None
    setup = Setup(AnalysisSettings.model_validate_json(stored.settings), learned)
    return Inputs(Batch(frame, replace(stored.context, origins=origins)), stored.target, stored.at, setup)
