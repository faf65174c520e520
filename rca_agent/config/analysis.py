"""The `analysis` section."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from connectors.errors import InputError
from connectors.settings import Section
from rca_agent.config.methods import METHODS

METHOD_NAMES = tuple(METHODS)
if TYPE_CHECKING:
    MethodName = str
else:
    MethodName = Literal[METHOD_NAMES]


class EdgeRule(Section):
    cause: str = Field(min_length=1)
    """The name of the series that the edge starts from. A * matches any text."""
    effect: str = Field(min_length=1)
    """The name of the series that the edge points to. A * matches any text."""


class AnalysisSettings(Section):
    method: MethodName = "var-lingam"
    """The method that learns the causal graph, such as var-lingam or pc."""
    max_lag: int = Field(default=2, ge=1, le=20)
    """The longest delay between a cause and its effect that is modelled, in time steps."""
    alpha: float = Field(default=0.001, gt=0, lt=1)
    """The significance level of the methods that test for independence, such as pc."""
    required: tuple[EdgeRule, ...] = ()
    """Edges that the graph must have at some lag, such as {cause: 'db_cpu', effect: 'db_latency*'}."""
    forbidden: tuple[EdgeRule, ...] = ()
    """Edges that the graph must not have at any lag. They are written like those in `required`."""

    @model_validator(mode="after")
    def _rules_agree(self) -> Self:
        for rule in self.required:
            if rule in self.forbidden:
                raise ValueError(f"{rule.cause} -> {rule.effect} is both required and forbidden; drop one")
        return self


def analysis_settings(
    settings: AnalysisSettings | Mapping[str, Any] | None, method: str | None = None
) -> AnalysisSettings:
    """Validates settings passed from Python. `method` overrides theirs, and `find_method` checks it later."""
    try:
        checked = AnalysisSettings.model_validate(settings or {})
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, ("settings", *fault["loc"])))
        raise InputError(f"{key}: {fault['msg']}.") from None
    return checked.model_copy(update={"method": method or checked.method})
