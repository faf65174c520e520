"""A signal's query, and what its series measure."""

import re
from typing import Annotated, Self

from pydantic import Discriminator, Tag, model_validator

from connectors.context import Harmful, Kind, Role, SeriesInfo, Unit
from connectors.settings import Section

# This is matched against the text, since a query with placeholders cannot be parsed.
_QUANTILE = re.compile(
    r"""(?<![\w:])(histogram_quantile\s*\(|quantile(_over_time\s*\(|\s*(\(|by\b|without\b|=~?\s*["'][^"'])))"""
)


class Query(Section):
    """What is left out is told by the result's labels, or guessed from the signal's name."""

    query: str | list[str]
    """PromQL. Of a list, each series comes from the first query that has it."""
    kind: Kind | None = None
    """Such as latency, errors, traffic or saturation; docs/reference/profiles.md lists them."""
    unit: Unit | None = None
    """Such as seconds, bytes, ratio or per_second."""
    harmful: Harmful | None = None
    """The direction that is bad: up, down or both."""
    percentile: bool | None = None
    """Whether it is a quantile, a maximum or a minimum; by default read from the query."""
    entity: str | None = None
    """Whose it is, or of a call the callee; may use the result's labels, as in $queue."""
    role: Role | None = None
    """own, call or probe."""
    caller: str | None = None
    """Of a call; by default whom the labels name."""

    @model_validator(mode="after")
    def _only_a_call_has_a_caller(self) -> Self:
        if self.caller and self.role not in (None, "call"):
            raise ValueError(f"only a call has a caller; remove it, or change the role {self.role!r}")
        return self

    @property
    def alternatives(self) -> list[str]:
        return [self.query] if isinstance(self.query, str) else self.query

    @property
    def stated(self) -> SeriesInfo:
        percentile = self.percentile
        if percentile is None and all(map(_QUANTILE.search, self.alternatives)):
            percentile = True
        return SeriesInfo(
            self.entity or None,
            self.kind,
            self.unit,
            self.harmful,
            self.role,
            self.caller or None,
            percentile,
        )


# The discriminator picks the form first, so that a mistake is reported once and not for each form.
TextOrQuery = Annotated[
    Annotated[str, Tag("text")] | Annotated[Query, Tag("keys")],
    Discriminator(lambda given: "keys" if isinstance(given, dict | Query) else "text"),
]
