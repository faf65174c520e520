"""Quiet history of systems whose calls are known, without anything that names a call."""

import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from connectors.files import read_context, read_topology
from connectors.sources import connect
from lab import servers
from lab.demo.shop import CALLS
from lab.experiment.recording import Recording, read_cases
from rca_agent import demo
from rca_agent.config import load_config
from rca_agent.quiet import quiet_history
from rca_agent.window.series import describe

_AFTERMATH = 20  # seconds for queues to drain, and for rates to forget a fault of the lab
_FAULT_MINUTES = 5  # how long an earlier fault in a file is taken to have lasted


@dataclass(frozen=True)
class System:
    frame: pd.DataFrame
    calls: set  # between entities that have varying series
    stated: dict = field(default_factory=dict)

    @classmethod
    def of(cls, frame, calls, stated=None):
        series = describe(frame.columns, stated)
        frame = frame[[one.name for one in series if not one.client]]
        varying = frame.nunique() > 1
        seen = {one.entity for one in series if varying.get(one.name)}
        return cls(frame, {call for call in calls if set(call) <= seen}, stated or {})


def from_cases(index: Path, suite: str) -> list[System]:
    """Each different history before a fault that has a topology, with earlier faults cut out."""
    cases = [case for case in map(json.loads, index.read_text().splitlines()) if case["suite"] == suite]
    systems = {}
    for case in filter(lambda case: case["topology"], cases):
        file = case["metrics"][0]
        frame = pd.read_csv(index.parent / file, index_col="time").loc[case["start"] : case["onset"] - 1]
        for other in cases:
            if other["metrics"] == [file]:
                frame.loc[other["onset"] : other["onset"] + 60 * _FAULT_MINUTES] = np.nan
        calls = read_topology(index.parent / case["topology"])
        systems[file, frame.index[0], frame.index[-1]] = System.of(frame, calls)
    return list(systems.values())


def from_recordings(folder: Path, stack: str) -> dict[str, System]:
    """The unsealed ones, as the connector reads them from a real Prometheus, with the faults cut out."""
    cases = [case for case in read_cases(folder) if case.suite == stack and not case.sealed]
    systems = {}
    for name in sorted({case.recording for case in cases}):
        recording = Recording(folder / name)
        batch = _read(recording)
        for case in cases:
            if case.recording == name and case.cause:
                batch.frame.loc[case.onset : case.end + _AFTERMATH] = np.nan
        systems[name] = System.of(batch.frame, recording.run.calls, batch.context.series)
    return systems


def from_exported(index: Path, recordings: Path, stack: str) -> list[System]:
    """What the daemon learns from in each exported case: it cuts out only the incidents that it noticed."""
    systems = []
    for case in map(json.loads, index.read_text().splitlines()):
        if case["suite"] == stack:
            frame = pd.read_csv(index.parent / case["metrics"][0], index_col="time")
            context = read_context(index.parent / case["context"])
            quiet = quiet_history(frame.loc[case["start"] : case["at"]], context)
            recording = Recording(recordings / "-".join(case["id"].split("-")[:2]))
            systems.append(System.of(quiet, recording.run.calls, context.series))
    return systems


def _read(recording):
    run = recording.run
    with tempfile.TemporaryDirectory() as scratch:
        recording.unpack(Path(scratch) / "data")
        with servers.prometheus(Path(scratch), flags=["--storage.tsdb.retention.time=100y"]) as prometheus:
            sources = connect(load_config(None, prometheus.url).sources, lambda: run.end)
            return sources.fetch(run.start, run.end, sources.step())


def from_demo() -> System:
    folder = Path(demo.__file__).with_name("recording")
    case = json.loads((folder / "cases.jsonl").read_text())
    frame = pd.read_csv(folder / case["metrics"][0], index_col="time").loc[: case["onset"] - 1]
    calls = {(caller, callee) for caller, callees in CALLS.items() for callee in callees}
    return System.of(frame, calls, read_context(folder / case["context"]).series)
