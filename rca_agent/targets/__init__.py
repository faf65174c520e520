"""What a question is about. The command line, the API and "Ask why" all read a target here."""

from rca_agent.targets.resolver import resolve
from rca_agent.targets.search import search
from rca_agent.targets.target import AmbiguousTarget, Target, with_series

__all__ = ["AmbiguousTarget", "Target", "resolve", "search", "with_series"]
