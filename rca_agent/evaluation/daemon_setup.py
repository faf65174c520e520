"""The files of one case that are written here rather than by people: its metrics and its setup."""

import csv
import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from connectors.errors import InputError
from connectors.files.content import about, read_bytes
from rca_agent.config.analysis import AnalysisSettings, analysis_settings
from rca_agent.scheduled import Learned

_FORMULA = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Setup:
    """What a daemon analysed with, beside the metrics and their context."""

    settings: AnalysisSettings
    learned: Learned | None  # None if no scheduled graph was fit for use


class _SetupFile(msgspec.Struct):
    settings: dict[str, Any]
    learned: Learned | None


def write_setup(path: Path, setup: Setup) -> None:
    settings = setup.settings.model_dump(mode="json", exclude_defaults=True)
    content = _SetupFile(settings, setup.learned)
    path.write_bytes(gzip.compress(msgspec.json.encode(content), compresslevel=1))


def read_setup(path: Path) -> Setup:
    with about(path):
        try:
            content = msgspec.json.decode(read_bytes(path), type=_SetupFile)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{error}. Export the case again, or remove its `setup`.") from error
        return Setup(analysis_settings(content.settings), content.learned)


def write_metrics(path: Path, frame: pd.DataFrame) -> None:
    """Every digit is kept, so that the case gives the same answer as the live data."""
    # A spreadsheet would run such a name as a formula. The reader drops the space again.
    names = [f" {name}" if name.startswith(_FORMULA) else name for name in frame.columns]
    with gzip.open(path, "wt", compresslevel=1, encoding="utf-8", newline="") as stream:
        csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL).writerow(["time", *names])
        for time, values in zip(frame.index, frame.to_numpy(float), strict=True):
            cells = values.tolist()
            for column in np.flatnonzero(np.isinf(values)):
                cells[column] = "Inf" if cells[column] > 0 else "-Inf"
            # msgspec prints floats several times faster than Python does, and NaN as null.
            row = msgspec.json.encode([float(time), *cells])
            stream.write(row[1:-1].replace(b"null", b"").replace(b'"', b"").decode() + "\n")
