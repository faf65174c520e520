"""Learns a causal graph from a frame of any size, and checks its edges."""

from rca_agent.learning.checks import annotate
from rca_agent.learning.pipeline import discover
from rca_agent.learning.scaling import log_scaled

__all__ = ["annotate", "discover", "log_scaled"]
