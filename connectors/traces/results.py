"""The results of a comparison of traces. Their texts may hold secrets until they are redacted."""

from dataclasses import dataclass
from typing import Literal

_MORE_CALLS = 1.5  # the factor from which the number of calls is worth a mention


@dataclass(frozen=True)
class ExampleTrace:
    id: str
    url: str
    seconds: float  # how long the suspect took


@dataclass(frozen=True)
class OperationChange:
    """An operation that got slower or fails more often.

    `before` and `during` are seconds of self time per request for latency, and the failed share for errors.
    """

    service: str
    operation: str
    statement: str  # of a database, without its values
    kind: Literal["latency", "errors"]
    before: float
    during: float
    calls_before: float  # per request of the suspect
    calls_during: float
    examples: tuple[ExampleTrace, ...] = ()

    @property
    def summary(self) -> str:
        if self.kind == "errors":
            now, before = f"fails in {_percent(self.during)} of its calls", _percent(self.before)
        else:
            now, before = f"takes {_duration(self.during)} of each request", _duration(self.before)
        subject = f"{self.operation} in {self.service}"
        if not self.calls_before:
            return f"{subject} {now}, and was in no trace before"
        if self.calls_during < _MORE_CALLS * self.calls_before:
            return f"{subject} {now}, up from {before}"
        calls = f"{_rounded(self.calls_during)} times a request instead of {_rounded(self.calls_before)}"
        return f"{subject} {now}, up from {before}, and runs {calls}"


@dataclass(frozen=True)
class OperationComparison:
    """Without changes and without a note, it means that enough traces were compared and nothing grew."""

    entity: str
    service: str | None = None  # its name in the traces
    traces_before: int = 0
    traces_during: int = 0
    changes: tuple[OperationChange, ...] = ()  # the largest first
    note: str = ""  # what is missing


def _duration(seconds: float) -> str:
    return f"{_rounded(seconds)} s" if seconds >= 1 else f"{_rounded(seconds * 1000)} ms"


def _percent(share: float) -> str:
    return f"{_rounded(share * 100)}%"


def _rounded(number: float) -> str:
    return f"{number:.0f}" if number >= 10 else f"{round(number, 3):.2g}"
