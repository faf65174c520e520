"""Changes the samples of a block."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from connectors.errors import InputError
from lab.tsdb import chunks, index
from lab.tsdb.wire import Reader, checked, uvarint

_HEADER = bytes.fromhex("85bd40dd01000000")
_XOR = b"\x01"
_CHUNK_SAMPLES = 120


@dataclass(frozen=True)
class Series:
    labels: Mapping[str, str]
    times: NDArray[np.int64]  # Unix milliseconds, ascending
    values: NDArray[np.float64]  # a stale marker is a NaN of its own, which arithmetic would destroy


def rewrite(block: Path, change: Callable[[Series], Series]) -> None:
    """Apply `change` to every series of a block, in place. It must keep the labels."""
    content, entries = bytearray(_HEADER), list[index.Entry]()
    for series in map(change, _read(block)):
        if len(series.times):
            entries.append((series.labels, list(_append(series, content))))
    for file in (block / "chunks").iterdir():
        file.unlink()
    (block / "chunks/000001").write_bytes(content)
    (block / "index").write_bytes(index.encode(entries))
    meta = json.loads((block / "meta.json").read_bytes())
    meta["minTime"] = min(places[0].first for _, places in entries)
    meta["maxTime"] = max(places[-1].last for _, places in entries) + 1
    (block / "meta.json").write_text(json.dumps(meta))


def _read(block: Path) -> Iterator[Series]:
    files = [Reader(file.read_bytes()) for file in sorted((block / "chunks").iterdir())]
    for labels, places in index.decode((block / "index").read_bytes()):
        times, values = list[int](), list[int]()
        for chunk in places:
            more_times, more_values = chunks.decode(_chunk(files, chunk.place))
            times += more_times
            values += more_values
        yield Series(labels, np.array(times, np.int64), np.array(values, np.uint64).view(np.float64))


def _chunk(files: Sequence[Reader], place: int) -> bytes:
    file = files[place >> 32]
    file.seek(place & 0xFFFFFFFF)
    size = file.uvarint()
    if file.read(1) != _XOR:
        raise InputError(
            "the recording has native histograms, which cannot be rewritten. Record without them."
        )
    return file.read(size)


def _append(series: Series, content: bytearray) -> Iterator[index.Chunk]:
    times, values = tuple(series.times.tolist()), tuple(series.values.view(np.uint64).tolist())
    for start in range(0, len(times), _CHUNK_SAMPLES):
        part = slice(start, start + _CHUNK_SAMPLES)
        yield index.Chunk(times[start], times[part][-1], len(content))
        chunk = chunks.encode(times[part], values[part])
        content += uvarint(len(chunk)) + checked(_XOR + chunk)
