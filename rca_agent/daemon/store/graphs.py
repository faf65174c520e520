"""The graphs that were learned on schedule."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Self

from rca_agent.daemon.incident import utc
from rca_agent.daemon.store.codec import pack, unpack
from rca_agent.daemon.store.database import Database
from rca_agent.discovery.graph import Graph
from rca_agent.scheduled import LearnedMap, map_only


@dataclass(frozen=True)
class ScheduledGraph:
    """A graph that stays packed between processes, since a large one takes half a second to unpack."""

    learned_at: datetime
    data_end: datetime  # of the last row that it was learned on
    settings: str
    edge_count: int
    packed: bytes = field(repr=False)

    @classmethod
    def of(cls, graph: Graph, learned_at: float, data_end: float) -> Self:
        return cls(utc(learned_at), utc(data_end), graph.settings, len(graph.edges), pack(graph))

    @property
    def graph(self) -> Graph:
        return _unpacked(self.packed)

    @property
    def map_only(self) -> Graph:
        """The part of the graph that an analysis reads. It takes a tenth of the memory."""
        return _map_only(self.packed)

    def unpack(self) -> Graph:
        """Like `graph`, but does not cache the result."""
        return unpack(self.packed, Graph)


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> Graph:
    return unpack(packed, Graph)


@lru_cache(maxsize=2)  # an alert needs the newest, or the one before if that has seen the incident
def _map_only(packed: bytes) -> Graph:
    return map_only(unpack(packed, LearnedMap))


@dataclass(frozen=True)
class Graphs:
    database: Database

    def newest(self, before: float | None = None) -> ScheduledGraph | None:
        """Returns the graph that was learned last, among those whose data ends by `before`."""
        with self.database.read() as db:
            row = db.execute(
                """SELECT learned_at, data_end, settings, edge_count, graph FROM graphs WHERE rowid = (
                       SELECT rowid FROM graphs WHERE :before IS NULL OR data_end <= :before
                       ORDER BY learned_at DESC LIMIT 1)""",
                {"before": before},
            ).fetchone()
        return ScheduledGraph(utc(row[0]), utc(row[1]), *row[2:]) if row else None

    def add(self, new: ScheduledGraph, keep_for: float) -> None:
        """Keeps earlier graphs for `keep_for` seconds, since an incident needs one from before its onset."""
        now = new.learned_at.timestamp()
        with self.database.write() as db:
            # A graph from the future means that the clock was set back. It would count as the newest.
            db.execute("DELETE FROM graphs WHERE learned_at NOT BETWEEN ? AND ?", (now - keep_for, now))
            db.execute(
                "INSERT OR REPLACE INTO graphs VALUES (?, ?, ?, ?, ?)",
                (new.data_end.timestamp(), now, new.settings, new.edge_count, new.packed),
            )
