"""What counts as history: the window without the incidents in it."""

from collections.abc import Mapping
from dataclasses import replace

from connectors.protocol import Batch
from rca_agent.daemon.store import Store
from rca_agent.targets.past import with_incidents


def with_past(
    batch: Batch, store: Store, closed_before: float | None, scope: Mapping[str, str] = {}
) -> Batch:
    """With the edits of the map and the stored incidents; given `closed_before`, those over by then."""
    times = batch.frame.index
    if not len(times):
        return batch
    batch = with_incidents(batch, store.spans(float(times[0]), float(times[-1]), closed_before))
    edits, interventions = store.dependencies.edits(), store.dependencies.interventions(closed_before)
    return Batch(
        batch.frame, replace(batch.context, scope=dict(scope), edits=edits, interventions=interventions)
    )


def without_origins(batch: Batch) -> Batch:
    """For the worker. The series' queries bear on no result, and take longer to send than their samples."""
    return Batch(batch.frame, replace(batch.context, origins={}))
