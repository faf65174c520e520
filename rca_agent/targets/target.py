"""The result of resolving a target, and the error for a target with several matches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from connectors.context import SeriesInfo
from connectors.errors import InputError
from connectors.protocol import Batch
from rca_agent.window.series import describe

_MAX_CHOICES, _MAX_EXAMPLES = 50, 3
_MAX_CHARACTERS = 200


@dataclass(frozen=True)
class Target:
    name: str | None  # the series for `analyze`; None asks what broke within the batch's scope
    batch: Batch  # includes the target's series, if that had to be fetched
    text: str  # a text that resolves to this target again


class AmbiguousTarget(InputError):
    """The text matches several targets. `choices` lists the best first, and each of them can be resolved."""

    def __init__(self, text: str, problem: str, choices: Sequence[str]) -> None:
        self.choices, self.total = list(choices[:_MAX_CHOICES]), len(choices)
        examples = ", ".join(choices[:_MAX_EXAMPLES])
        super().__init__(f"the target {shortened(text)} {problem}. Name one, such as: {examples}")


def shortened(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}..."


def with_series(batch: Batch, extra: Batch) -> Batch:
    """Add the series of `extra` to `batch`, aligned to the rows of `batch`."""
    frame = batch.frame.copy(deep=False)
    frame[list(extra.frame.columns)] = extra.frame.reindex(frame.index)
    context = extra.context.over(batch.context)
    # A requested series counts as a measurement, even if its name suggests a setting.
    for one in describe(extra.frame.columns, context.series):
        if one.kind == "setting":
            context.series[one.name] = SeriesInfo(kind="unknown").over(context.series.get(one.name))
    return Batch(frame, context)


def with_scope(batch: Batch, scope: dict[str, str]) -> Batch:
    return Batch(batch.frame, replace(batch.context, scope=scope))
