"""Series, call graphs and context from files, as people and their tools save them."""

from connectors.files.context import read_context, write_context
from connectors.files.metrics import join, read_files
from connectors.files.topology import read_topology

__all__ = ["join", "read_context", "read_files", "read_topology", "write_context"]
