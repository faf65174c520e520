"""An analysis on its way to becoming an alert's answer."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from rca_agent.evaluation.adjustment import Adjustment
from rca_agent.report import sentences, words
from rca_agent.report.model import Report, blamed


@dataclass(frozen=True)
class Answer:
    analysis: Report
    complete: bool  # False if data may still arrive
    inputs: Callable[[Adjustment], bytes] | None = None  # to make a case of it
    tied: bool = True  # False if the alert names something that is not in the data
    arrived_in: Report | None = None  # the outage that it would belong to, if its sender's clock is behind
    adjustment: Adjustment = field(default_factory=Adjustment)

    @cached_property
    def report(self) -> Report:
        return self._adjustment.applied(self.analysis)

    def packed_inputs(self) -> bytes | None:
        return self.inputs(self._adjustment) if self.inputs else None

    def noting(self, note: str) -> Self:
        return replace(self, adjustment=replace(self.adjustment, notes=(note, *self.adjustment.notes)))

    def without_victims(self, apart: dict[str, int]) -> Self:
        """What is the cause of another incident, by its id, is no victim of this one."""
        return replace(self, adjustment=replace(self.adjustment, apart=apart))

    def at_least(self, confidence: float) -> Self:
        return replace(self, adjustment=replace(self.adjustment, confidence=confidence))

    def unknown(self, reason: str, fault: Report | None = None) -> Self:
        """Without a cause, but with the `reason`, and with word of the fault that is not this alert's."""
        if fault and fault.top_cause:
            name = words.name(fault.top_cause.entity)
            reason += f" Apart from this alert, {name} is abnormal: {sentences.account(fault)}."
        return replace(self, adjustment=replace(self.adjustment, unknown=True)).noting(reason)

    @property
    def _adjustment(self) -> Adjustment:
        return replace(self.adjustment, cause=blamed(self.analysis))
