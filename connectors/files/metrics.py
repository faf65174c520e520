"""Reads metric files of any format, and joins them on time."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from connectors.errors import InputError, SourceError
from connectors.files.content import PARQUET, about, as_text, read_tables
from connectors.files.counters import with_rates
from connectors.files.delimited import NoSeries, find_layout
from connectors.files.frames import Samples, join_samples
from connectors.files.naming import disambiguate, lower_case_labels, name_after_file
from connectors.files.parquet import read_parquet
from connectors.files.plain_table import plain_frame
from connectors.files.query_range import query_range_frame
from connectors.files.sheet import read_sheet
from connectors.files.spelling import DEFAULT_SPELLING, DateOrder, DecimalMark, Spelling
from connectors.files.table import table_frame
from connectors.protocol import Batch
from connectors.replay import Replay

log = logging.getLogger(__name__)

_JSON = re.compile(r'(?:(?:```|//).*\n)?\s*(\[\s*)?(\{\s*["}]|\])')


def read_files(
    paths: Sequence[Path | str],
    spelling: Spelling = DEFAULT_SPELLING,
    *,
    rates: bool = True,
    need_time: bool = True,
) -> Batch:
    """Reads CSV, TSV, workbooks, query_range JSON or Parquet, which may be gzipped.

    The format is recognised by the content. `rates=False` leaves raw counters as they are. `need_time=False`
    also accepts a table without a time column, whose frame then has a RangeIndex.
    """
    files = [Path(path) for path in paths]
    if not files:
        raise InputError("no file was given. Name at least one.")
    samples = _join_files([(path, _read(path, spelling, need_time)) for path in files])
    if not rates or isinstance(samples.frame.index, pd.RangeIndex):
        return Batch(samples.frame)
    frame, counters = with_rates(samples.frame, samples.times)
    if counters:
        log.warning(
            "Read as counters and turned into rates: %d series, such as %r. "
            "--no-rates keeps them as they are.",
            len(counters),
            counters[0],
        )
    return Batch(frame)


def read_frame(path: Path, spelling: Spelling = DEFAULT_SPELLING, need_time: bool = True) -> pd.DataFrame:
    """Reads the series of one file, without converting counters."""
    return _read(path, spelling, need_time).frame


def _join_files(tables: list[tuple[Path, Samples]]) -> Samples:
    parts = [replace(part, frame=lower_case_labels(part.frame)) for _, part in tables]
    if len(parts) == 1:
        return parts[0]
    for path, part in tables:
        if isinstance(part.frame.index, pd.RangeIndex):
            raise InputError(f"{path} has no time column to join the tables on. Add one, or give it alone.")
    frames = disambiguate([part.frame for part in parts], [path for path, _ in tables])
    return join_samples([replace(part, frame=frame) for part, frame in zip(parts, frames, strict=True)])


def _read(path: Path, spelling: Spelling, need_time: bool) -> Samples:
    with about(path):
        tables = read_tables(path, spelling.encoding)
        if len(tables) == 1:
            return _table(tables.popitem()[1], path, spelling, need_time)
        sheets, others = [], {}
        for name, data in tables.items():
            title = Path(name.replace("/", "_"))  # each sheet is named and joined like a file
            try:
                with about(f"sheet {name!r}"):
                    sheets.append((title, _table(data, title, spelling, need_time)))
            except InputError as error:
                if not isinstance(error.__cause__, NoSeries):
                    raise
                others[name] = error
        if not sheets:
            raise next(iter(others.values()))
        if others:
            log.warning("Sheets left out, as they hold no series: %s.", ", ".join(map(repr, others)))
        return _join_files(sheets)


def _table(data: bytes, path: Path, spelling: Spelling, need_time: bool) -> Samples:
    if data.startswith(PARQUET):
        samples = table_frame(read_parquet(data), spelling, need_time)
    elif _JSON.match(as_text(data).read(200)):
        samples = query_range_frame(as_text(data).read())
    elif (wide := plain_frame(data, layout := find_layout(data), spelling)) is not None:
        samples = Samples(wide)
    else:
        sheet = read_sheet(data, layout, spelling.decimal)
        del data  # frees the text before the frame is built
        samples = table_frame(sheet, spelling, need_time)
    return replace(samples, frame=name_after_file(samples.frame, path))


def version(path: Path) -> tuple[int, int, int]:
    """Returns a value that changes whenever the file does."""
    with about(path):
        status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


class FileConnector:
    """A source of series that reads its files again whenever one has changed, so they may grow."""

    def __init__(
        self,
        paths: Sequence[Path | str] | str,
        dates: DateOrder | None = None,
        decimal: DecimalMark | None = None,
        timezone: str = "UTC",
        rates: bool = True,
        encoding: str | None = None,
    ) -> None:
        self._paths = [Path(path) for path in ([paths] if isinstance(paths, str) else paths)]
        self._spelling, self._rates = Spelling(dates, decimal, timezone, encoding), rates
        self._last: tuple[object, Replay] | None = None

    def step(self) -> float:
        return self._replay().step()

    def fetch(self, start: float, end: float, step: float) -> Batch:
        return self._replay().fetch(start, end, step)

    def _replay(self) -> Replay:
        try:
            versions = [version(path) for path in self._paths]
            if self._last is None or self._last[0] != versions:
                self._last = versions, Replay(read_files(self._paths, self._spelling, rates=self._rates))
        except InputError as error:  # a file that is being written may be right at the next fetch
            raise SourceError(str(error)) from error
        return self._last[1]
