"""Connectors of other packages, found through the entry point group `rca_agent.connectors`."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Discriminator, Field, Tag

from connectors.errors import InputError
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
        raise InputError(f"connector {settings.type!r} did not start: {error}. Check its options.") from error
    return connector
