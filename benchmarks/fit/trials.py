"""Questions with a known answer: recorded, simulated, and changed so that the answer stays the same."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from hashlib import blake2s
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.fit.likelihood import HEALTHY, Label
from benchmarks.scenarios import STEPS
from benchmarks.simulator import SCENARIOS, simulate
from benchmarks.structural import structural_table
from connectors.calls import as_calls
from connectors.context import Context, as_context
from rca_agent.evaluation.cases import load_case, read_cases
from rca_agent.window.series import catalogue

_SERVICES = (10, 20, 50, 20)
_UNASKED = 0.625  # share of the tables that are also asked about with no target
_TABLES = (
    {},
    {},
    {"own": True},
    {"noise": "gaussian"},
    {"bend": 0.15},
    {"faults": 2},
    {"faults": 0},
    {"faults": 0, "drift": 0.2},
)


@dataclass(frozen=True)
class Trial:
    """What `analyze` is given, and the label that it is not."""

    id: str
    frame: pd.DataFrame
    target: str | None
    at: float | None
    context: Context
    label: Label
    onset: float | None = None


def recorded(folder: str, same: Mapping[str, str]) -> Iterator[Trial]:
    """A case's source is what stands before the slash in its id, or else its suite."""
    for case in read_cases(folder):
        if case.labelled:
            batch, source = load_case(case), case.id.partition("/")[0] if "/" in case.id else case.suite
            causes = tuple(filter(None, (case.cause, case.second_cause)))
            label = Label(case.suite if causes else HEALTHY, same.get(source, source), causes)
            yield Trial(case.id, batch.frame, case.target, case.at, batch.context, label, case.onset)


def simulated(seeds: int = 8) -> Iterator[Trial]:
    for scenario, seed in product(SCENARIOS, range(seeds)):
        case = simulate(scenario, services=_SERVICES[seed % 4], step=STEPS[seed % 4], seed=seed)
        bare = as_context(case.context)
        mapped = replace(bare, calls=(*bare.calls, *as_calls(case.topology)))
        for suite, context in (("no topology", bare), ("with topology", mapped)):
            label = Label(suite if case.causes else HEALTHY, "simulator", tuple(case.causes))
            yield Trial(f"{scenario}-{seed}", case.frame, case.target, None, context, label)


def tables(seeds: int = 320) -> Iterator[Trial]:
    for seed in range(seeds):
        table = structural_table(seed, **_TABLES[seed % len(_TABLES)])
        entity = {one.name: one.entity for one in catalogue(list(table.frame.columns), None)[0]}
        causes = tuple(entity[column] for column in table.shares)
        label = Label("disturbed" if causes else "undisturbed", f"tables {seed % 2}", causes, recorded=False)
        yield Trial(str(seed), table.frame, table.target, None, Context(), label, table.onset)
        if seed < seeds * _UNASKED and table.target not in table.shares:
            label = replace(label, suite=f"{label.suite}, no target")
            yield Trial(str(seed), table.frame, None, None, Context(), label, table.onset)


def unasked(one: Trial) -> Trial | None:
    """A fault that an alert told of, as the question "what broke?". It balances the harmless events."""
    if not (one.label.causes and one.context.alerting):
        return None
    return replace(
        one,
        frame=one.frame[[name for name in one.frame.columns if "alertname=" not in name]],
        target=None,
        context=replace(one.context, alerting=(), scope={}, faults=(), symptoms=()),
        label=replace(one.label, suite=f"{one.label.suite}, no target"),
    )


def nameless(one: Trial) -> Trial:
    """Every metric's name is replaced by meaningless letters, and nothing is stated of it."""

    def renamed(name: str) -> str:
        metric, brace, labels = name.partition("{")
        letters = ("bcdfghjkmnqvwxyz"[byte % 16] for byte in blake2s(metric.encode()).digest()[:9])
        return "".join(letters) + brace + labels

    origins = {renamed(name): at for name, at in one.context.origins.items()}
    return replace(
        one,
        frame=one.frame.rename(columns=renamed),
        target=one.target and renamed(one.target),
        context=replace(one.context, series={}, origins=origins),
        label=replace(one.label, varied=True),
    )


def lengthened(one: Trial) -> Trial | None:
    """The later half of the fault's rows is repeated until the fault fills three quarters of the window."""
    if one.onset is None or not one.label.causes:
        return None
    frame = one.frame.loc[: one.at]
    start = int(np.searchsorted(frame.index, one.onset))
    added = max(0, 4 * start - len(frame))
    rows = np.resize(np.arange((start + len(frame)) // 2, len(frame)), added)
    times = frame.index[-1] + np.median(np.diff(frame.index)) * np.arange(1, added + 1)
    longer = pd.concat([frame, frame.iloc[rows].set_axis(times)])
    longer.attrs = frame.attrs
    at = one.at and one.at + longer.index[-1] - frame.index[-1]
    return replace(one, frame=longer, at=at, label=replace(one.label, varied=True))
