"""How much of a recorded stack the connector understood: its components, its calls and its alerts."""

from dataclasses import dataclass, field
from typing import Any

from lab.experiment.questions import AskedQuestion
from lab.experiment.recording import Run
from lab.experiment.score import bare
from lab.rig.sandbox import MACHINE
from rca_agent.window.series import catalogue

_BASELINE_SECONDS = 20


@dataclass
class Coverage:
    run: Run
    stretch: float = 1
    entities: set[str] = field(default_factory=set)
    calls: set[tuple[str, str]] = field(default_factory=set)
    deviated: list[bool] = field(default_factory=list)  # for each alert, whether its series deviated

    def add(self, asked: AskedQuestion) -> None:
        batch = asked.question.batch
        series, names = catalogue(batch.frame.columns, batch.context.series)
        self.entities |= {bare(one.entity) for one in series}
        for call in batch.context.calls:
            self.calls |= {(bare(caller), bare(callee)) for caller, callee in names.find_calls(*call)}
        if asked.case.cause:
            self.deviated.append(_target_deviated(asked, _BASELINE_SECONDS * self.stretch))

    def __str__(self) -> str:
        components = {MACHINE if job == "node" else job for job in self.run.jobs}
        calls = set(self.run.calls)
        differences: dict[str, set[Any]] = {
            "components without an entity": components - self.entities,
            "entities that are no component": self.entities - components,
            "false calls": self.calls - calls,
        }
        return "; ".join(
            [
                f"{self.run.stack}-{self.run.seed}: {len(self.calls & calls)} of {len(calls)} calls found",
                f"{sum(self.deviated)} of {len(self.deviated)} alerts have a series that moved",
                *(f"{what}: {sorted(which)}" for what, which in differences.items() if which),
            ]
        )


def _target_deviated(asked: AskedQuestion, baseline_seconds: float) -> bool:
    """Whether the alert's series stopped, or deviated far beyond its noise before the onset."""
    if asked.question.target is None:
        return False
    values, onset = asked.question.batch.frame[asked.question.target], asked.case.onset
    before = values[(values.index >= onset - baseline_seconds) & (values.index < onset)].dropna()
    if before.empty:
        return False
    noise = before.quantile(0.75) - before.quantile(0.25)
    farthest = (values[values.index >= onset] - before.median()).abs().max()
    return bool(values.iloc[-2:].isna().all() or farthest > max(3 * noise, abs(before.median()) / 10))
