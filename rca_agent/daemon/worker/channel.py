"""Sends Python objects between the daemon and its worker, with shortcuts for a large `Batch`.

Samples in shared memory are passed as a file descriptor, and others are streamed beside the pickle. Of the
series' names and descriptions, only the difference from the previous batch is sent.
"""

import io
import pickle
import socket
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, count, islice
from operator import is_not
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from connectors.context import Placement, SeriesInfo
from connectors.protocol import Batch
from rca_agent.daemon.worker.shared import SharedPart, map_part, shared_part

_SERIES_AT_ONCE = 512


class Channel:
    """One end of a Unix socket. After an error in the middle of a message, it cannot be used again."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._sent, self._received = _Metadata(), _Metadata()

    def send(self, value: object) -> None:
        frames: list[tuple[pd.DataFrame, np.dtype[Any], SharedPart | None]] = []
        pickled = io.BytesIO()
        _Pickler(pickled, self, frames).dump(value)
        self.connection.sendall(pickled.tell().to_bytes(8) + pickled.getbuffer())
        for frame, dtype, shared in frames:
            if shared:
                socket.send_fds(self.connection, [b"\0"], [shared.descriptor])
            for first in range(shared.series if shared else 0, frame.shape[1], _SERIES_AT_ONCE):
                if len(frame):
                    samples = frame.iloc[:, first : first + _SERIES_AT_ONCE].to_numpy(dtype).T
                    self.connection.sendall(np.ascontiguousarray(samples).data)

    def receive(self) -> Any:
        size = int.from_bytes(self._read(8))
        return _Unpickler(io.BytesIO(self._read(size).data), self).load()

    def encode(self, batch: Batch, dtype: np.dtype[Any], shared: SharedPart | None) -> bytes:
        """All of the batch but its samples."""
        known = batch.context
        metadata = _Metadata(batch.frame.columns.tolist(), known.calls, known.placement, known.series)
        difference, self._sent = metadata.difference_from(self._sent), metadata
        rest = replace(known, calls=(), placement=(), series={})
        return pickle.dumps((batch.frame.index.to_numpy(), dtype, shared, difference, rest))

    def decode(self, encoded: bytes) -> Batch:
        """Reads the samples that belong to the result of `encode`."""
        times, dtype, shared, difference, rest = pickle.loads(encoded)
        self._received = metadata = self._received.updated(*difference)
        series, rows = len(metadata.names), len(times)
        if shared:
            _, descriptors, _, _ = socket.recv_fds(self.connection, 1, 1)
            if not descriptors:
                raise EOFError
            values = map_part(replace(shared, descriptor=descriptors[0]), series, rows)
            values[shared.series :] = self._read_samples(series - shared.series, rows, dtype)
        else:
            values = self._read_samples(series, rows, dtype)
        context = replace(rest, calls=metadata.calls, placement=metadata.placement, series=metadata.series)
        return Batch(pd.DataFrame(values.T, times, metadata.names, copy=False), context)

    def _read_samples(self, series: int, rows: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        return self._read(series * rows * dtype.itemsize).view(dtype).reshape(series, rows)

    def _read(self, size: int) -> NDArray[np.uint8]:
        whole = np.empty(size, np.uint8)
        missing = whole.data
        while missing:
            if not (received := self.connection.recv_into(missing, flags=socket.MSG_WAITALL)):
                raise EOFError
            missing = missing[received:]
        return whole


@dataclass(frozen=True)
class _Metadata:
    """The parts of a batch that grow with the fleet, and hardly change from one batch to the next."""

    names: list[str] = field(default_factory=list)
    calls: tuple[tuple[str, str], ...] = ()
    placement: tuple[Placement, ...] = ()
    series: dict[str, SeriesInfo] = field(default_factory=dict)

    def difference_from(self, old: Self) -> tuple[Any, ...]:
        """The arguments for `old.updated`."""
        same = min(
            _same_prefix(old.series, self.series), _same_prefix(old.series.values(), self.series.values())
        )
        rest = islice(self.series.items(), same, None)
        changed = {
            name: info for name, info in rest if (was := old.series.get(name)) is not info and was != info
        }
        added = sum(name not in old.series for name in changed)
        removed = old.series.keys() - self.series.keys() if len(old.series) + added > len(self.series) else ()
        pairs = (old.names, self.names), (old.calls, self.calls), (old.placement, self.placement)
        return [_new_tail(*pair) for pair in pairs], changed, removed

    def updated(
        self, tails: list[tuple[int, Any]], changed: dict[str, SeriesInfo], removed: Sequence[str]
    ) -> "_Metadata":
        sequences: tuple[Any, ...] = self.names, self.calls, self.placement
        names, calls, placement = (
            old[:kept] + tail for old, (kept, tail) in zip(sequences, tails, strict=True)
        )
        series = self.series | changed
        for name in removed:
            del series[name]
        return _Metadata(names, calls, placement, series)


def _same_prefix(old: Collection[object], new: Collection[object]) -> int:
    """How many items at the start are the very same objects in both."""
    return next(compress(count(), map(is_not, old, new)), min(len(old), len(new)))


def _new_tail(old: Sequence[object], new: Sequence[object]) -> tuple[int, Sequence[object]]:
    return (kept := _same_prefix(old, new)), new[kept:]


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, channel: Channel, frames: list[Any]) -> None:
        super().__init__(file)
        self._channel, self._frames = channel, frames

    def persistent_id(self, value: object) -> bytes | None:
        if not isinstance(value, Batch):
            return None
        frame = value.frame
        # An added series, such as an alert's own, is converted to the type of the window's.
        dtype = frame.iloc[:, 0].to_numpy().dtype if frame.shape[1] else np.dtype(np.float32)
        self._frames.append((frame, dtype, shared := shared_part(frame)))
        return self._channel.encode(value, dtype, shared)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, channel: Channel) -> None:
        super().__init__(file)
        self._channel = channel

    def persistent_load(self, encoded: bytes) -> Batch:
        return self._channel.decode(encoded)
