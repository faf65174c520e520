"""Cases: recorded windows with the question that was asked and, once known, the true answer.

A folder of cases has a `cases.jsonl`, one case a line, whose paths are relative to the folder.
"""

import hashlib
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import msgspec
import pandas as pd

from connectors.context import Context
from connectors.errors import InputError
from connectors.files import read_context, read_topology, write_context
from connectors.files.content import about, as_text, read_bytes
from connectors.files.frames import join
from connectors.files.metrics import read_frame, version
from connectors.protocol import Batch
from connectors.replay import between
from rca_agent.evaluation.daemon_setup import Setup, read_setup, write_metrics, write_setup
from rca_agent.report.model import FaultKind

INDEX = "cases.jsonl"
_writing = threading.Lock()


@dataclass(frozen=True)
class Case:
    """Times are Unix seconds. The ranker may see everything up to `setup`, and nothing after it."""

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
    """`directory` is the folder, or the list of cases itself."""
    path = Path(directory)
    index = path / INDEX if path.is_dir() else path
    if not index.exists():
        raise InputError(
            f"{index} does not exist. Give a folder of cases, such as `rca-agent export` writes."
        )
    with about(index):
        return [_case(line, index.parent) for _, line in _lines(index)]


def case_files(directory: Path) -> list[Path]:
    """The list of cases, and every file that it names."""
    named = (path for case in read_cases(directory) for path in case.files)
    return [directory / INDEX if directory.is_dir() else directory, *named]


def case_ids(directory: Path) -> set[str]:
    """Of a folder that need not exist yet."""
    return {case.id for case in read_cases(directory)} if (directory / INDEX).exists() else set()


def _lines(index: Path) -> Iterator[tuple[str, _Line]]:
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
    """What the ranker may see: the rows from `start` to `at`, and the context with the topology."""
    context = read_context(case.context) if case.context else Context()
    if case.topology:
        context = replace(context, calls=(*context.calls, *read_topology(case.topology)))
    frame = join([_table(path, version(path)) for path in case.metrics])
    batch = between(Batch(frame, context), case.start, case.at)
    if batch.frame.empty:
        raise InputError(f"case {case.id!r} has no rows from `start` to `at`. Correct them in {INDEX}.")
    return replace(batch, frame=batch.frame.copy())


def load_setup(case: Case) -> Setup | None:
    """None unless the case comes from a daemon."""
    return read_setup(case.setup) if case.setup else None


@lru_cache(maxsize=4)
def _table(path: Path, version: object) -> pd.DataFrame:
    """Many cases are cut from one recording, or share a baseline. Its values are rates already."""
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
    """Add a case, in place of any with the same id. Without `cause` or `healthy` it has no label."""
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
        with _writing:
            folder.mkdir(parents=True, exist_ok=True)
            others = _other_lines(folder / INDEX, id)
            write_metrics(folder / line.metrics[0], batch.frame)
            write_context(folder / f"{stem}.context.json", batch.context)
            if setup:
                write_setup(folder / f"{stem}.setup.json.gz", setup)
            _write_index(folder / INDEX, others, line)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}. Choose another folder.") from error
    return _case(line, folder)


def _file_stem(id: str) -> str:
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", id)[:100].strip("-")
    return stem if stem == id else f"{stem or 'case'}-{hashlib.sha256(id.encode()).hexdigest()[:8]}"


def relabel(directory: Path, id: str, cause: str | None, kind: FaultKind | None) -> None:
    """Name another cause, or with None leave the case without a label."""
    index = directory / INDEX
    with _writing:
        label = {"cause": cause or msgspec.UNSET, "kind": kind or msgspec.UNSET}
        lines = [msgspec.structs.replace(line, **label) for _, line in _lines(index) if line.id == id]
        _write_index(index, _other_lines(index, id), *lines)


def _write_index(index: Path, kept: list[str], *added: _Line) -> None:
    draft = index.with_name(f"{INDEX}.draft")
    lines = [*kept, *(msgspec.json.encode(line).decode() for line in added), ""]
    draft.write_text("\n".join(lines), encoding="utf-8")
    draft.replace(index)


def _other_lines(index: Path, id: str) -> list[str]:
    """As they were written, with whatever people added to them."""
    if not index.exists():
        return []
    with about(index):
        return [text.rstrip() for text, line in _lines(index) if line.id != id]
