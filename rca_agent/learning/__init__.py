"""Learns a causal graph from a frame of any size, and checks its edges."""

from rca_agent.learning.checks import annotate
from rca_agent.learning.pipeline import discover

__all__ = ["annotate", "discover"]
