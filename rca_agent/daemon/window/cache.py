"""A copy of the rolling window on disk, so that a restart only has to fetch the rows that it missed.

The copy is an SQLite file of its own. A save is one transaction, which writes the rows and the series
descriptions that changed since the last save. Every record has a checksum. Whatever goes wrong, the file is
deleted and the window is read from the source again.

Every few minutes a save also includes a snapshot of the sources, which spares a restart the discovery,
counting and naming of the series. The window does not depend on it.
"""

import hashlib
import logging
import math
import shutil
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from connectors.context import Context, Origin, SeriesInfo, TemplatedOrigin
from connectors.prometheus.settings import PrometheusSettings
from connectors.protocol import Batch, Connector
from connectors.sources import Sources
from rca_agent.config import Config
from rca_agent.daemon.health.logs import log
from rca_agent.daemon.store.codec import pack, unpack
from rca_agent.daemon.store.integrity import Damaged
from rca_agent.daemon.worker.shared import shared_array

T = TypeVar("T")

_FORMAT = 2
_RESERVED_BYTES = 256 * 2**20  # of the disk, left free for the store
_RETRY_SECONDS = 600  # after a failed save, since the next one has to write the whole window
_SNAPSHOT_SECONDS = 300  # between two snapshots of the sources, each of which is written whole
_ROWS_AT_ONCE, _SERIES_AT_ONCE = 16, 16_384
_NAN = np.array("nan", "<f4").tobytes()
# A damaged record, or a plug-in's context, can hold a value of any type.
_ERRORS = (sqlite3.Error, OSError, Damaged, TypeError, ValueError)

# Each series has an id that is never reused. A row lists the ids of its samples, so it stays valid
# when series come and go. A later description of an id replaces an earlier one.
_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA synchronous = OFF; -- the checksums find what a power cut has torn
CREATE TABLE IF NOT EXISTS manifest (id INTEGER PRIMARY KEY, packed BLOB);
CREATE TABLE IF NOT EXISTS descriptions (id INTEGER PRIMARY KEY, packed BLOB);
CREATE TABLE IF NOT EXISTS rows (time REAL UNIQUE, ids BLOB, samples BLOB);
CREATE TABLE IF NOT EXISTS snapshot (id INTEGER PRIMARY KEY, packed BLOB);
"""

_Ids = NDArray[np.int64]


class _Descriptions(NamedTuple):
    """One record, field by field, so that the names lie together in memory once decoded.

    The first fetch may replace the other fields. Names scattered among them would pin all of their memory.
    """

    ids: list[int]
    names: list[str]
    infos: list[SeriesInfo | None]
    origins: list[Origin | tuple[int, str] | None]  # if templated, the template's position and the values
    templates: list[tuple[str, str]]  # each with its URL

    @classmethod
    def of(cls, series: list[tuple[int, str, SeriesInfo | None, Origin | None]]) -> "_Descriptions":
        ids, names, infos, origins = map(list, zip(*series, strict=True))
        templates: dict[tuple[str, str], int] = {}
        for at, origin in enumerate(origins):
            if isinstance(origin, TemplatedOrigin):
                origins[at] = (
                    templates.setdefault((origin.template, origin.url), len(templates)),
                    origin.values,
                )
        return cls(ids, names, infos, origins, list(templates))

    def whole_origins(self) -> Iterator[Origin | None]:
        for origin in self.origins:
            if isinstance(origin, tuple):
                template, url = self.templates[origin[0]]
                origin = TemplatedOrigin(template, origin[1], url)
            yield origin


@dataclass(frozen=True)
class WindowState:
    """What a window knows beside its batch."""

    step: float
    last_seen: list[float]  # for each call, placement, zone and store of the context, in that order
    refused: dict[str, float]  # see `Admission`
    left_out: dict[str, int]
    reporting: dict[float, int]  # see `Freshness`


@dataclass(frozen=True)
class _Manifest:
    key: str
    state: WindowState
    context: Context  # without the descriptions of series
    ids: bytes  # of the columns
    row_checksums: dict[float, int]  # by time
    description_checksums: list[int]
    next_id: int


@dataclass
class _Saved:
    """What the file holds, to compare the next window with."""

    key: str
    names: pd.Index = field(default_factory=lambda: pd.Index([], dtype=str))
    ids: _Ids = field(default_factory=lambda: np.empty(0, np.int64))
    context: Context = field(default_factory=Context)
    row_checksums: dict[float, int] = field(default_factory=dict)
    description_checksums: list[int] = field(default_factory=list)
    descriptions: int = 0  # including those that were replaced, and those of series that are gone
    next_id: int = 0
    snapshot_at: float = -math.inf  # when it was written or restored


def cache_key(config: Config) -> str:
    """A digest of the settings that decide what the window holds."""
    daemon = config.daemon
    sources = [source.model_dump_json(exclude_defaults=True) for source in config.sources]
    # A dump hides the values of headers, but one such as X-Scope-OrgID chooses whose series are read.
    headers = [
        value.get_secret_value()
        for source in config.sources
        if isinstance(source, PrometheusSettings)
        for name, value in source.headers.items()
        if name.lower() != "authorization"
    ]
    described = repr((_FORMAT, sources, headers, daemon.step, daemon.window, daemon.budget.memory))
    return hashlib.sha256(described.encode()).hexdigest()


class WindowCache:
    """Neither method raises an error for a bad file or disk. Threads may share the object."""

    def __init__(self, path: Path, clock: Callable[[], float]) -> None:
        self._path, self._clock = path, clock
        self._saved: _Saved | None = None
        self._failed_at = -math.inf
        self._lock = threading.Lock()

    def load(self, key: str, source: Connector) -> tuple[Batch, WindowState] | None:
        """The window that was last saved, if it was saved under this `key` and is undamaged.

        If so, `source` continues from its snapshot.
        """
        with self._lock:
            self._saved = None
            try:
                if self._path.exists():
                    with closing(sqlite3.connect(self._path)) as db:
                        return self._read(db, key, source)
            except _ERRORS as error:
                log("the window's cache is damaged, and is not used", logging.WARNING, error=str(error))
            return None

    def save(
        self, key: str, source: Connector, batch: Batch, state: WindowState, changed_since: float
    ) -> None:
        """Rows before `changed_since` are written only if the file lacks them."""
        with self._lock:
            if 0 <= self._clock() - self._failed_at < _RETRY_SECONDS:
                return
            saved, self._saved = self._saved, None
            try:
                if saved is None or saved.key != key or not self._path.exists():
                    self._delete()
                    self._path.touch(mode=0o600)  # SQLite gives its journal the same mode
                    saved = _Saved(key)
                needed = 4 * batch.frame.shape[1] * max(0, len(batch.frame) - len(saved.row_checksums))
                if shutil.disk_usage(self._path.parent).free < needed + _RESERVED_BYTES:
                    raise OSError("too little of the disk is free")
                with closing(sqlite3.connect(self._path)) as db, db:
                    db.executescript(_SCHEMA)
                    _write(db, saved, batch, state, changed_since)
                    is_recent = 0 <= self._clock() - saved.snapshot_at < _SNAPSHOT_SECONDS
                    if isinstance(source, Sources) and not is_recent:
                        packed, saved.snapshot_at = pack(source.snapshot(batch.context)), self._clock()
                        db.execute("INSERT OR REPLACE INTO snapshot VALUES (1, ?)", (packed,))
                self._saved = saved
            except _ERRORS as error:
                self._failed_at = self._clock()
                with suppress(OSError):
                    self._delete()
                log("the window is not kept on disk", logging.WARNING, error=str(error))

    def _delete(self) -> None:
        for suffix in ("", "-journal"):
            Path(f"{self._path}{suffix}").unlink(missing_ok=True)

    def _read(self, db: sqlite3.Connection, key: str, source: Connector) -> tuple[Batch, WindowState] | None:
        [(packed,)] = db.execute("SELECT packed FROM manifest")
        manifest = unpack(packed, _Manifest)
        if manifest.key != key:
            return None
        described: dict[int, tuple[str, SeriesInfo | None, Origin | None]] = {}
        count, records = 0, db.execute("SELECT packed FROM descriptions ORDER BY id")
        for (packed,), checksum in zip(records, manifest.description_checksums, strict=True):
            _verify(zlib.crc32(packed), checksum)
            some = unpack(packed, _Descriptions)
            described.update(
                zip(some.ids, zip(some.names, some.infos, some.whole_origins(), strict=True), strict=True)
            )
            count += len(some.ids)
        ids = _unpack_ids(manifest.ids)
        columns = [described[id] for id in ids.tolist()]
        names = pd.Index([name for name, _, _ in columns])
        context = replace(
            manifest.context,
            series={name: info for name, info, _ in columns if info},
            origins={name: origin for name, _, origin in columns if origin},
        )
        values = _read_rows(db, ids, manifest.row_checksums)
        checksums = manifest.row_checksums, manifest.description_checksums
        self._saved = _Saved(key, names, ids, context, *checksums, count, manifest.next_id)
        if isinstance(source, Sources) and _restore(db, source, context):
            self._saved.snapshot_at = self._clock()
        frame = pd.DataFrame(values.T, np.array(list(manifest.row_checksums), float), names, copy=False)
        return Batch(frame, context), manifest.state


def _restore(db: sqlite3.Connection, sources: Sources, context: Context) -> bool:
    """False if the snapshot is missing, damaged or of another version. zlib's checksum finds the damage."""
    with suppress(*_ERRORS):
        [(packed,)] = db.execute("SELECT packed FROM snapshot")
        return sources.restore(unpack(packed, list[bytes]), context)
    return False


def _read_rows(db: sqlite3.Connection, ids: _Ids, checksums: dict[float, int]) -> NDArray[np.float32]:
    """The samples, of shape (series, rows)."""
    values, last_ids = shared_array(len(ids), len(checksums)), None
    for number, times in enumerate(_batched(checksums, _ROWS_AT_ONCE)):
        block = np.empty((len(times), len(ids)), np.float32)
        for row, time in zip(block, times, strict=True):
            [(row_ids, samples)] = db.execute("SELECT ids, samples FROM rows WHERE time = ?", (time,))
            _verify(zlib.crc32(samples, zlib.crc32(row_ids)), checksums[time])
            if row_ids != last_ids:
                last_ids, positions = row_ids, pd.Index(_unpack_ids(row_ids)).get_indexer(pd.Index(ids))
            # A series that the row does not list has the position -1, and so gets the NaN.
            np.frombuffer(samples + _NAN, "<f4").take(positions, out=row, mode="wrap")
        values[:, number * _ROWS_AT_ONCE :][:, : len(times)] = block.T
    return values


def _write(db: sqlite3.Connection, saved: _Saved, batch: Batch, state: WindowState, since: float) -> None:
    """Brings the file, and `saved` with it, up to date."""
    _write_descriptions(db, saved, batch)
    times, values, ids = batch.frame.index.tolist(), batch.frame.to_numpy(), _pack_ids(saved.ids)
    checksums = {time: saved.row_checksums[time] for time in times if time in saved.row_checksums}
    db.executemany(
        "DELETE FROM rows WHERE time = ?", [(time,) for time in saved.row_checksums.keys() - checksums]
    )
    changed = [row for row, time in enumerate(times) if time >= since or time not in checksums]
    for rows in _batched(changed, _ROWS_AT_ONCE):
        for row, samples in zip(rows, np.ascontiguousarray(values[rows], "<f4"), strict=True):
            db.execute("INSERT OR REPLACE INTO rows VALUES (?, ?, ?)", (times[row], ids, samples.data))
            checksums[times[row]] = zlib.crc32(samples.data, zlib.crc32(ids))
    saved.row_checksums = dict(sorted(checksums.items()))
    context = replace(batch.context, series={}, origins={})
    manifest = _Manifest(
        saved.key, state, context, ids, saved.row_checksums, saved.description_checksums, saved.next_id
    )
    db.execute("INSERT OR REPLACE INTO manifest VALUES (1, ?)", (pack(manifest),))


def _write_descriptions(db: sqlite3.Connection, saved: _Saved, batch: Batch) -> None:
    """Gives ids to new series, and appends the descriptions that are new or changed."""
    names, old, new = batch.frame.columns, saved.context, batch.context
    if not (names.equals(saved.names) and (old.series, old.origins) == (new.series, new.origins)):
        first_new = saved.next_id
        saved.ids = np.append(saved.ids, -1)[saved.names.get_indexer(names)]
        saved.next_id += int(np.count_nonzero(is_new := saved.ids < 0))
        saved.ids[is_new] = np.arange(first_new, saved.next_id)
        if saved.descriptions > 2 * len(names):  # most are outdated, so all are written afresh
            db.execute("DELETE FROM descriptions")
            saved.descriptions, saved.description_checksums, first_new = 0, [], 0
        changed = (
            (id, name, *description)
            for id, name in zip(saved.ids.tolist(), names.tolist(), strict=True)
            for description in [(new.series.get(name), new.origins.get(name))]
            if id >= first_new or description != (old.series.get(name), old.origins.get(name))
        )
        for some in _batched(changed, _SERIES_AT_ONCE):
            packed = pack(_Descriptions.of(some))
            db.execute("INSERT INTO descriptions VALUES (NULL, ?)", (packed,))
            saved.description_checksums.append(zlib.crc32(packed))
            saved.descriptions += len(some)
    saved.names, saved.context = names, new


def _pack_ids(ids: _Ids) -> bytes:
    """Ids mostly count up by one, so their differences compress to almost nothing."""
    return zlib.compress(np.diff(ids, prepend=0).astype("<i8").data, level=1)


def _unpack_ids(packed: bytes) -> _Ids:
    return np.frombuffer(zlib.decompress(packed), "<i8").cumsum()


def _batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """`itertools.batched`, which Python 3.11 lacks."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def _verify(checksum: int, expected: int) -> None:
    if checksum != expected:
        raise Damaged("a record does not match its checksum")
