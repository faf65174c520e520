"""A target once it is understood, and the error for one that could be several things."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from connectors.context import SeriesInfo
from connectors.errors import InputError
from connectors.protocol import Batch
from rca_agent.window.series import describe

_OFFERED, _QUOTED = 50, 3
_SHOWN_CHARACTERS = 200


@dataclass(frozen=True)
class Target:
    name: str | None  # for `analyze`; None asks what broke, within the scope of the batch's context
    batch: Batch  # with the series, if it had to be fetched
    text: str  # resolves to the same thing again


class AmbiguousTarget(InputError):
    """Each of `choices` is a target in its own right. The best come first."""

    def __init__(self, text: str, problem: str, choices: Sequence[str]) -> None:
        self.choices, self.total = list(choices[:_OFFERED]), len(choices)
        examples = ", ".join(choices[:_QUOTED])
        super().__init__(f"the target {shortened(text)} {problem}. Name one, such as: {examples}")


def shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."


def with_series(batch: Batch, extra: Batch) -> Batch:
    """`batch` with the series of `extra`, on its own rows."""
    frame = batch.frame.copy(deep=False)
    frame[list(extra.frame.columns)] = extra.frame.reindex(frame.index)
    context = extra.context.over(batch.context)
    # What someone asks about is a measurement, even if a word of its name suggests a setting.
    for one in describe(extra.frame.columns, context.series):
        if one.kind == "setting":
            context.series[one.name] = SeriesInfo(kind="unknown").over(context.series.get(one.name))
    return Batch(frame, context)


def with_scope(batch: Batch, scope: dict[str, str]) -> Batch:
    return Batch(batch.frame, replace(batch.context, scope=scope))
