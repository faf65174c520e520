"""Reads series, call graphs and context from files, as people and their tools save them.

`metrics` drives the steps. `content` reads and decodes the bytes, `delimited` finds the table in them, and
`sheet` parses its cells. `table` or `query_range` turns each file into a frame, `frames` joins those, and
`counters` converts counters to rates.
"""

from connectors.files.context import read_context, write_context
from connectors.files.metrics import FileConnector, read_files
from connectors.files.spelling import Spelling
from connectors.files.topology import read_topology

__all__ = ["FileConnector", "Spelling", "read_context", "read_files", "read_topology", "write_context"]
