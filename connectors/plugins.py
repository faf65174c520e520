"""Connectors of other packages, found through the entry point group `rca_agent.connectors`."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Discriminator, Field, Tag

from connectors.errors import InputError, RcaError
from connectors.prometheus.settings import PrometheusSettings
from connectors.settings import Section

if TYPE_CHECKING:
    from connectors.protocol import Connector

ENTRY_POINT_GROUP = "rca_agent.connectors"


class PluginSettings(Section):
    type: str
    """Name of the connector's entry point."""
    options: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Passed to the connector as keyword arguments."""


def _kind(entry: object) -> str:
    name = entry.get("type") if isinstance(entry, dict) else getattr(entry, "type", None)
    return "prometheus" if name in (None, "prometheus") else "plugin"


SourceSettings = Annotated[
    Annotated[PrometheusSettings, Tag("prometheus")] | Annotated[PluginSettings, Tag("plugin")],
    Discriminator(_kind),
]


def load_plugin(settings: PluginSettings) -> "Connector":
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if settings.type not in installed.names:
        known = ", ".join(["prometheus", *sorted(installed.names)])
        raise InputError(f"no connector is called {settings.type!r}. Install its package, or use: {known}.")
    try:
        connector: Connector = installed[settings.type].load()(**settings.options)
    except Exception as error:  # another package's code may raise anything
        said = error if isinstance(error, RcaError) else _without_options(str(error), settings.options)
        raise InputError(f"connector {settings.type!r} did not start: {said}. Check its options.") from None
    return connector


def _without_options(message: str, options: dict[str, Any]) -> str:
    """Remove the values of all options from a message, since any of them may be a secret."""
    for text in sorted(_texts(options), key=len, reverse=True):
        for spelling in (text, repr(text)[1:-1]):
            message = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "…", message)
    return message


def _texts(value: object) -> Iterator[str]:
    """Yield all values as text.

    Also yield malformed keys, which are often a key and its value run together.
    """
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _texts(inner if inner is not None and str(key).isidentifier() else [key, inner])
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(inner)
    elif value is not None and str(value):
        yield str(value)
