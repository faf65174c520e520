"""Root-cause analysis for monitoring metrics: `analyze` an incident, or `discover` a causal graph."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from connectors.context import Context
    from connectors.errors import InputError, RcaError, SourceError
    from rca_agent.analysis import analyze
    from rca_agent.discovery.graph import Graph
    from rca_agent.learning import discover
    from rca_agent.report.model import Report

__all__ = ["Context", "Graph", "InputError", "RcaError", "Report", "SourceError", "analyze", "discover"]

# Resolved on first use, so that the command line starts without the numerical libraries.
_HOMES = {
    "Context": "connectors.context",
    "Graph": "rca_agent.discovery.graph",
    "InputError": "connectors.errors",
    "RcaError": "connectors.errors",
    "Report": "rca_agent.report.model",
    "SourceError": "connectors.errors",
    "analyze": "rca_agent.analysis",
    "discover": "rca_agent.learning",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rca_agent' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
