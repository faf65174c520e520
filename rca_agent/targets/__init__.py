"""Finds the target of a request: the series or entity that a person or an alert asks about.

The command line, the API and the "Ask why" page all resolve their targets here.
"""

from rca_agent.targets.resolver import resolve
from rca_agent.targets.search import search
from rca_agent.targets.target import AmbiguousTarget, Target, with_series

__all__ = ["AmbiguousTarget", "Target", "resolve", "search", "with_series"]
