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
    """A series name, in which * stands for any text."""
    effect: str = Field(min_length=1)
    """Likewise."""


class AnalysisSettings(Section):
    method: MethodName = "var-lingam"
    """How the causal graph is learned; docs/methods.md lists the choices."""
    max_lag: int = Field(default=2, ge=1, le=20)
    """The longest delay between a cause and its effect, in rows."""
    alpha: float = Field(default=0.001, gt=0, lt=1)
    """Significance level of the methods that test for independence."""
    required: tuple[EdgeRule, ...] = ()
    """Edges that the graph must have at some lag, like {cause: 'db_cpu', effect: 'db_latency*'}."""
    forbidden: tuple[EdgeRule, ...] = ()
    """Edges that the graph must not have at any lag, written the same way."""

    @model_validator(mode="after")
    def _agree(self) -> Self:
        for rule in self.required:
            if rule in self.forbidden:
                raise ValueError(f"{rule.cause} -> {rule.effect} is both required and forbidden; drop one")
        return self


def analysis_settings(
    settings: AnalysisSettings | Mapping[str, Any] | None, method: str | None = None
) -> AnalysisSettings:
    """What a caller from Python gave, checked. `method` overrides theirs, and is checked where it is used."""
    try:
        checked = AnalysisSettings.model_validate(settings or {})
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, ("settings", *fault["loc"])))
        raise InputError(f"{key}: {fault['msg']}.") from None
    return checked.model_copy(update={"method": method or checked.method})
