"""A target once it is understood, and the error for one that could be several things."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from connectors.errors import InputError
from connectors.protocol import Batch

_OFFERED, _QUOTED = 50, 3
_SHOWN_CHARACTERS = 200


@dataclass(frozen=True)
class Target:
    name: str | None  # for `analyze`; None asks what broke, within the scope of the batch's context
    batch: Batch  # with the series, if it had to be fetched
    text: str  # resolves to the same thing again


class Ambiguous(InputError):
    """Each of `choices` is a target in its own right. The best come first."""

    def __init__(self, text: str, problem: str, choices: Sequence[str]) -> None:
        self.choices, self.total = list(choices[:_OFFERED]), len(choices)
        examples = ", ".join(choices[:_QUOTED])
        super().__init__(f"the target {shortened(text)} {problem}. Name one, such as: {examples}")


def shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."


def including(batch: Batch, extra: Batch) -> Batch:
    """`batch` with the series of `extra`, on its own rows."""
    frame = batch.frame.copy(deep=False)
    frame[list(extra.frame.columns)] = extra.frame.reindex(frame.index)
    return Batch(frame, extra.context.over(batch.context))


def scoped(batch: Batch, scope: dict[str, str]) -> Batch:
    return Batch(batch.frame, replace(batch.context, scope=scope))
