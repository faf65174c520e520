"""Metric files of any kind, joined on time."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from connectors.errors import InputError, SourceError
from connectors.files.content import PARQUET, about, as_text, read_bytes
from connectors.files.counters import with_rates
from connectors.files.delimited import read_sheet
from connectors.files.frames import join
from connectors.files.long_table import label_columns
from connectors.files.naming import told_apart, with_known_labels, with_metric
from connectors.files.parquet import read_parquet
from connectors.files.plain_csv import plain_frame
from connectors.files.query_range import query_range_frame
from connectors.files.spelling import AS_SHOWN, DateOrder, DecimalMark, Spelling
from connectors.files.table import table_frame
from connectors.protocol import Batch
from connectors.replay import Replay

_JSON = re.compile(r'(?:(?:```|//).*\n)?\s*(\[\s*)?(\{\s*["}]|\])')


def read_files(
    paths: Sequence[Path | str], spelling: Spelling = AS_SHOWN, *, rates: bool = True, need_time: bool = True
) -> Batch:
    """CSV, TSV, query_range JSON or Parquet, each maybe gzipped; the content tells which.

    `rates=False` leaves raw counters as they are. `need_time=False` also takes tables without a time column,
    whose frame then has a RangeIndex.
    """
    files = [Path(path) for path in paths]
    if not files:
        raise InputError("no file was given. Name at least one.")
    frames = [with_known_labels(read_frame(path, spelling, need_time)) for path in files]
    untimed = [
        path for path, frame in zip(files, frames, strict=True) if isinstance(frame.index, pd.RangeIndex)
    ]
    if untimed and len(files) > 1:
        raise InputError(f"{untimed[0]} has no time column to join the files on. Add one, or give it alone.")
    frame = join(told_apart(frames, files)) if len(files) > 1 else frames[0]
    return Batch(with_rates(frame) if rates and not untimed else frame)


def read_frame(path: Path, spelling: Spelling = AS_SHOWN, need_time: bool = True) -> pd.DataFrame:
    """The series of one file, as they are."""
    with about(path):
        data = read_bytes(path)
        if data.startswith(PARQUET):
            frame = table_frame(read_parquet(data), spelling, need_time)
        elif _JSON.match(as_text(data).read(200)):
            frame = query_range_frame(as_text(data).read())
        elif (plain := plain_frame(data, spelling)) is not None:
            frame = plain
        else:
            sheet = read_sheet(data, label_columns, all_text=spelling.decimal == "comma")
            frame = table_frame(sheet, spelling, need_time)
    return with_metric(frame, path)


def version(path: Path) -> tuple[int, int, int]:
    """Changes when the file does."""
    with about(path):
        status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


class FileConnector:
    """Files as a source. They are read again when one has changed, so they may grow."""

    def __init__(
        self,
        paths: Sequence[Path | str] | str,
        dates: DateOrder | None = None,
        decimal: DecimalMark | None = None,
        timezone: str = "UTC",
        rates: bool = True,
    ) -> None:
        self._paths = [Path(path) for path in ([paths] if isinstance(paths, str) else paths)]
        self._spelling, self._rates = Spelling(dates, decimal, timezone), rates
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
