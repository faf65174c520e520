"""Estimators of causal graphs and their diagnostics: arrays in, graph out.

Matrices are indexed [effect, cause], as in the lingam package.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rca_agent.discovery.direct_lingam import DirectLiNGAM
    from rca_agent.discovery.pc import PC
    from rca_agent.discovery.var_lingam import VARLiNGAM

__all__ = ["PC", "DirectLiNGAM", "VARLiNGAM"]

# Resolved on first use, so that reading a stored graph does not load Numba.
_MODULES = {"DirectLiNGAM": "direct_lingam", "PC": "pc", "VARLiNGAM": "var_lingam"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
