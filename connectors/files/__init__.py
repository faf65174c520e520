"""Series, call graphs and context from files, as people and their tools save them.

bytes (content) -> cells (delimited) -> values (numbers, times) -> one frame a file (table, query_range)
-> one frame (frames) -> rates (counters)
"""

from connectors.files.context import read_context, write_context
from connectors.files.metrics import FileConnector, read_files
from connectors.files.spelling import Spelling
from connectors.files.topology import read_topology

__all__ = ["FileConnector", "Spelling", "read_context", "read_files", "read_topology", "write_context"]
