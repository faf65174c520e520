"""Cases: recorded windows with the question that was asked and, once known, the true answer.

A folder of cases has a `cases.jsonl`, one case a line, whose paths are relative to the folder.
"""

import csv
import gzip
import hashlib
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import pandas as pd

from connectors.context import Context
from connectors.errors import InputError
from connectors.files import read_context, read_topology, write_context
from connectors.files.content import about, as_text, read_bytes
from connectors.files.frames import join
from connectors.files.metrics import read_frame, version
from connectors.protocol import Batch
from connectors.replay import between
from rca_agent.evaluation.daemon_setup import Setup, read_setup, write_setup
from rca_agent.report.model import FaultKind

INDEX = "cases.jsonl"
_FORMULA_PREFIXES = ("=", "+", "-", "@")
_write_lock = threading.Lock()


@dataclass(frozen=True)
class Case:
    """One case. Times are Unix seconds. A ranker may use the fields up to `setup`; the rest are labels."""

    metrics: tuple[Path, ...]
    start: float
    at: float
    target: str | None = None
    topology: Path | None = None
    context: Path | None = None
    setup: Path | None = None
    id: str = ""
    suite: str = "cases"
    labelled: bool = True  # false until someone has filled in `cause`
    cause: str | None = None  # None in a healthy window
    second_cause: str | None = None  # of two faults at once; either is right
    onset: float | None = None
    fault: str | None = None
    kind: FaultKind | None = None  # what went wrong at `cause`
    second_kind: FaultKind | None = None

    @property
    def files(self) -> list[Path]:
        return [*self.metrics, *filter(None, (self.topology, self.context, self.setup))]


class _Line(msgspec.Struct, kw_only=True):
    """One line of `cases.jsonl`. An absent `cause` means unlabelled, and null means healthy."""

    id: str | None = None
    suite: str | None = None
    metrics: Annotated[list[str], msgspec.Meta(min_length=1)]
    topology: str | None = None
    context: str | None = None
    setup: str | msgspec.UnsetType | None = msgspec.UNSET
    start: float
    at: float
    target: str | None = None
    cause: str | msgspec.UnsetType | None = msgspec.UNSET
    second_cause: str | msgspec.UnsetType | None = msgspec.UNSET
    onset: float | None = None
    fault: str | None = None
    kind: FaultKind | msgspec.UnsetType | None = msgspec.UNSET
    second_kind: FaultKind | msgspec.UnsetType | None = msgspec.UNSET


def read_cases(directory: Path | str) -> list[Case]:
    """Read the cases of a folder. `directory` may also be the path of the index file itself."""
    path = Path(directory)
    index = path / INDEX if path.is_dir() else path
    if not index.exists():
        raise InputError(
            f"{index} does not exist. Give a folder of cases, such as `rca-agent export` writes."
        )
    with about(index):
        return [_case(line, index.parent) for _, line in _lines(index)]


def case_files(directory: Path) -> list[Path]:
    """List the index file and every file that it names."""
    named = (path for case in read_cases(directory) for path in case.files)
    return [directory / INDEX if directory.is_dir() else directory, *named]


def case_ids(directory: Path) -> set[str]:
    """Return the ids of a folder's cases. The folder need not exist yet."""
    return {case.id for case in read_cases(directory)} if (directory / INDEX).exists() else set()


def _lines(index: Path) -> Iterator[tuple[str, _Line]]:
    """Yield each line of the index, as its text and parsed."""
    for number, text in enumerate(as_text(read_bytes(index)), 1):
        if not text.strip():
            continue
        try:
            line = msgspec.json.decode(text, type=_Line, strict=False)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"line {number}: {error}. Write each case as one line of JSON.") from error
        if not line.start <= line.at < 1e11:
            raise InputError(f"line {number}: `start` and `at` must be Unix seconds, `start` the earlier.")
        yield text, line


def _case(line: _Line, folder: Path) -> Case:
    return Case(
        metrics=tuple(folder / name for name in line.metrics),
        start=line.start,
        at=line.at,
        target=line.target or None,
        topology=folder / line.topology if line.topology else None,
        context=folder / line.context if line.context else None,
        setup=folder / line.setup if line.setup else None,
        id=line.id or line.metrics[-1],
        suite=line.suite or "cases",
        labelled=line.cause not in (msgspec.UNSET, ""),
        cause=line.cause or None,
        second_cause=(line.cause and line.second_cause) or None,
        onset=line.onset,
        fault=line.fault,
        kind=line.kind or None,
        second_kind=line.second_kind or None,
    )


def load_case(case: Case) -> Batch:
    """Load a ranker's input: the rows from `start` to `at`, and the context with the topology."""
    context = read_context(case.context) if case.context else Context()
    if case.topology:
        context = replace(context, calls=(*context.calls, *read_topology(case.topology)))
    frame = join([_cached_frame(path, version(path)) for path in case.metrics])
    batch = between(Batch(frame, context), case.start, case.at)
    if batch.frame.empty:
        raise InputError(f"case {case.id!r} has no rows from `start` to `at`. Correct them in {INDEX}.")
    return replace(batch, frame=batch.frame.copy())


def load_setup(case: Case) -> Setup | None:
    """Load the daemon's setup, which only a case exported from a daemon has."""
    return read_setup(case.setup) if case.setup else None


@lru_cache(maxsize=4)
def _cached_frame(path: Path, version: object) -> pd.DataFrame:
    """Read a file once for all the cases that share it. Its counters have been turned into rates already."""
    return read_frame(path)


def write_case(
    directory: Path | str,
    batch: Batch,
    *,
    id: str,
    at: float | None = None,
    target: str | None = None,
    cause: str | None = None,
    second_cause: str | None = None,
    healthy: bool = False,
    suite: str = "cases",
    onset: float | None = None,
    fault: str | None = None,
    kind: FaultKind | None = None,
    second_kind: FaultKind | None = None,
    setup: Setup | None = None,
) -> Case:
    """Add a case, replacing any with the same id. Without `cause` or `healthy` it has no label."""
    if batch.frame.empty:
        raise InputError("there is no data to save. Choose a time at which the source has some.")
    folder, stem = Path(directory), _file_stem(id)
    line = _Line(
        id=id,
        suite=suite,
        metrics=[f"{stem}.csv.gz"],
        context=f"{stem}.context.json",
        setup=f"{stem}.setup.json.gz" if setup else msgspec.UNSET,
        start=float(batch.frame.index[0]),
        at=float(batch.frame.index[-1] if at is None else at),
        target=target,
        cause=cause if cause or healthy else msgspec.UNSET,
        second_cause=second_cause or msgspec.UNSET,
        onset=None if onset is None else float(onset),
        fault=fault,
        kind=kind or msgspec.UNSET,
        second_kind=second_kind or msgspec.UNSET,
    )
    try:
        with _write_lock:
            folder.mkdir(parents=True, exist_ok=True)
            others = _other_lines(folder / INDEX, id)
            _write_metrics(folder / line.metrics[0], batch.frame)
            write_context(folder / f"{stem}.context.json", batch.context)
            if setup:
                write_setup(folder / f"{stem}.setup.json.gz", setup)
            _write_index(folder / INDEX, others, line)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}. Choose another folder.") from error
    return _case(line, folder)


def _write_metrics(path: Path, frame: pd.DataFrame) -> None:
    """Write a CSV with full precision, so that the case gives the same answer as the live data."""
    # A spreadsheet would run such a name as a formula. The reader drops the space again.
    names = [f" {name}" if name.startswith(_FORMULA_PREFIXES) else name for name in frame.columns]
    with gzip.open(path, "wt", compresslevel=1, encoding="utf-8", newline="") as stream:
        csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL).writerow(["time", *names])
        for time, values in zip(frame.index, frame.to_numpy(float), strict=True):
            cells = values.tolist()
            for column in np.flatnonzero(np.isinf(values)):
                cells[column] = "Inf" if cells[column] > 0 else "-Inf"
            # msgspec prints floats several times faster than Python does, and NaN as null.
            row = msgspec.json.encode([float(time), *cells])
            stream.write(row[1:-1].replace(b"null", b"").replace(b'"', b"").decode() + "\n")


def _file_stem(id: str) -> str:
    """Make a safe file name from an id. A hash keeps apart the ids that had to be changed."""
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", id)[:100].strip("-")
    return stem if stem == id else f"{stem or 'case'}-{hashlib.sha256(id.encode()).hexdigest()[:8]}"


def relabel(directory: Path, id: str, cause: str | None, kind: FaultKind | None) -> None:
    """Set a case's cause and kind. A cause of None removes its label."""
    index = directory / INDEX
    with _write_lock:
        label = {"cause": cause or msgspec.UNSET, "kind": kind or msgspec.UNSET}
        lines = [msgspec.structs.replace(line, **label) for _, line in _lines(index) if line.id == id]
        _write_index(index, _other_lines(index, id), *lines)


def _write_index(index: Path, kept: list[str], *added: _Line) -> None:
    draft = index.with_name(f"{INDEX}.draft")
    lines = [*kept, *(msgspec.json.encode(line).decode() for line in added), ""]
    draft.write_text("\n".join(lines), encoding="utf-8")
    draft.replace(index)


def _other_lines(index: Path, id: str) -> list[str]:
    """Return the lines of all other cases verbatim, which keeps any fields that people added."""
    if not index.exists():
        return []
    with about(index):
        return [text.rstrip() for text, line in _lines(index) if line.id != id]
