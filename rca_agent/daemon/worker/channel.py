"""Pickles over a socket. The samples of a Batch go beside its pickle, so that neither end copies them."""

import io
import pickle
import socket
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from connectors.protocol import Batch

_SERIES_AT_ONCE = 512


def send(channel: socket.socket, value: object) -> None:
    pickler = _Pickler(pickled := io.BytesIO())
    pickler.dump(value)
    channel.sendall(pickled.tell().to_bytes(8) + pickled.getbuffer())
    for frame, dtype in pickler.frames:
        for first in range(0, frame.shape[1] if len(frame) else 0, _SERIES_AT_ONCE):
            samples = frame.iloc[:, first : first + _SERIES_AT_ONCE].to_numpy(dtype).T
            channel.sendall(np.ascontiguousarray(samples).data)


def receive(channel: socket.socket) -> Any:
    size = int.from_bytes(_read(channel, 8))
    return _Unpickler(io.BytesIO(_read(channel, size).data), channel).load()


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.frames: list[tuple[pd.DataFrame, np.dtype[Any]]] = []

    def persistent_id(self, value: object) -> bytes | None:
        if not isinstance(value, Batch):
            return None
        frame = value.frame
        dtype = (
            frame.dtypes.iloc[0] if frame.shape[1] else np.dtype(np.float32)
        )  # an added series takes the window's
        self.frames.append((frame, dtype))
        return pickle.dumps((frame.index.to_numpy(), frame.columns.tolist(), dtype, value.context))


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, channel: socket.socket) -> None:
        super().__init__(file)
        self._channel = channel

    def persistent_load(self, pickled: bytes) -> Batch:
        times, names, dtype, context = pickle.loads(pickled)
        samples = _read(self._channel, len(names) * len(times) * dtype.itemsize).view(dtype)
        return Batch(
            pd.DataFrame(samples.reshape(len(names), len(times)).T, times, names, copy=False), context
        )


def _read(channel: socket.socket, size: int) -> NDArray[np.uint8]:
    whole = np.empty(size, np.uint8)
    missing = whole.data
    while missing:
        if not (count := channel.recv_into(missing, flags=socket.MSG_WAITALL)):
            raise EOFError
        missing = missing[count:]
    return whole
