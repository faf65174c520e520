"""Cases: recorded windows with the question that was asked and, once known, the true answer.

A folder of cases has a `cases.jsonl`, one case a line, whose paths are relative to the folder.
"""

import hashlib
import os
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import msgspec
import pandas as pd

from connectors.context import Context
from connectors.errors import InputError
from connectors.files import join, read_context, read_files, read_topology, write_context
from connectors.protocol import Batch
from connectors.replay import between

INDEX = "cases.jsonl"


@dataclass(frozen=True)
class Case:
    """Times are Unix seconds. The ranker may see everything up to `context`, and nothing after it."""

    metrics: tuple[Path, ...]
    start: float
    at: float
    target: str | None = None
    topology: Path | None = None
    context: Path | None = None
    id: str = ""
    suite: str = "cases"
    labelled: bool = True  # false until someone has filled in `cause`
    cause: str | None = None  # None in a healthy window
    onset: float | None = None
    fault: str | None = None


class _Line(msgspec.Struct, kw_only=True):
    id: str | None = None
    suite: str | None = None
    metrics: list[str]
    topology: str | None = None
    context: str | None = None
    start: float
    at: float
    target: str | None = None
    cause: str | msgspec.UnsetType | None = msgspec.UNSET
    onset: float | None = None
    fault: str | None = None


def read_cases(directory: Path | str) -> list[Case]:
    index = Path(directory) / INDEX
    return [_case(msgspec.json.decode(line, type=_Line), index.parent) for line in index.read_text().splitlines()]


def _case(line: _Line, folder: Path) -> Case:
    return Case(
        metrics=tuple(folder / name for name in line.metrics),
        start=line.start,
        at=line.at,
        target=line.target,
        topology=folder / line.topology if line.topology else None,
        context=folder / line.context if line.context else None,
        id=line.id or line.metrics[-1],
        suite=line.suite or "cases",
        labelled=line.cause is not msgspec.UNSET,
        cause=line.cause or None,
        onset=line.onset,
        fault=line.fault,
    )


def load_case(case: Case) -> Batch:
    """What the ranker may see: the rows from `start` to `at`, and the context with the topology as its calls."""
    context = read_context(case.context) if case.context else Context()
    if case.topology:
        context = replace(context, calls=(*context.calls, *read_topology(case.topology)))
    frame = join([_table(path, path.stat().st_mtime_ns) for path in case.metrics])
    batch = between(Batch(frame, context), case.start, case.at)
    return replace(batch, frame=batch.frame.copy())


@lru_cache(maxsize=4)
def _table(path: Path, version: object) -> pd.DataFrame:
    return read_files([path], rates=False).frame


def write_case(
    directory: Path | str,
    batch: Batch,
    *,
    id: str,
    at: float | None = None,
    target: str | None = None,
    cause: str | None = None,
    healthy: bool = False,
    suite: str = "cases",
    onset: float | None = None,
    fault: str | None = None,
) -> Case:
    """Add a case to a folder. With neither `cause` nor `healthy` it is saved without a label."""
    folder = Path(directory)
    folder.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"[^\w-]+", "-", id)
    line = _Line(
        id=id,
        suite=suite,
        metrics=[f"{stem}.csv.gz"],
        context=f"{stem}.context.json",
        start=float(batch.frame.index[0]),
        at=float(batch.frame.index[-1]) if at is None else at,
        target=target,
        cause=cause if cause or healthy else msgspec.UNSET,
        onset=onset,
        fault=fault,
    )
    batch.frame.to_csv(folder / line.metrics[0], index_label="time")
    write_context(folder / f"{stem}.context.json", batch.context)
    with (folder / INDEX).open("ab") as index:
        index.write(msgspec.json.encode(line) + b"\n")
    return _case(line, folder)
