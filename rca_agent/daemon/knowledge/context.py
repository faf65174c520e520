"""Adds what the daemon itself knows to the context that its sources give."""

import math
from dataclasses import dataclass, replace

from connectors.context import Context
from connectors.kubernetes.state import ClusterState
from connectors.protocol import Batch
from rca_agent.config import Config
from rca_agent.daemon.knowledge.traced import TracedCalls
from rca_agent.daemon.store import Store
from rca_agent.targets.past import with_incidents


@dataclass(frozen=True)
class Knowledge:
    """Analyses, learning and the map all take their context from here."""

    config: Config
    store: Store
    traced: TracedCalls
    cluster: ClusterState

    def added_to(
        self,
        batch: Batch,
        until: float = math.inf,
        closed_before: float | None = None,
        since: float | None = None,
    ) -> Batch:
        """The batch with the topology, traced calls, Kubernetes objects, edits, changes and incidents.

        Changes count from `since`, by default the first row, to `until`.
        Given `closed_before`, only the incidents that were over by then count.
        """
        times, store = batch.frame.index, self.store
        first, last = (float(times[0]), float(times[-1])) if len(times) else (math.inf, math.inf)
        since = first if since is None else since
        stored = Context(
            changes=store.changes.between(since, until),
            edits=store.dependencies.edits(),
            interventions=store.dependencies.interventions(closed_before),
        )
        known = self.config.topology.declared.over(stored).over(self.traced.context)
        spans = store.spans(first, last, closed_before)
        found = self.cluster.added_to(batch.context, since, until)
        return with_incidents(Batch(batch.frame, known.over(found)), spans)


def without_origins(batch: Batch) -> Batch:
    """The batch for the worker. The series' queries affect no result, and would be slow to send."""
    return Batch(batch.frame, replace(batch.context, origins={}))
