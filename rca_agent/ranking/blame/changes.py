"""Rollouts, restarts and scaling that may have started an entity's trouble."""

from connectors.context import Change, Context
from rca_agent.ranking.blame import walk
from rca_agent.ranking.evidence.onset import Anomalies
from rca_agent.ranking.evidence.signals import Signals
from rca_agent.window.window import Window

AFTER_CHANGE = 1.25  # the score of an entity that was changed just before its trouble, as a factor
CHANGE_LEAD = 300.0  # seconds that a rollout may take to hurt


def timely_changes(
    suspects: list[walk.Suspect], signals: Signals, window: Window, anomalies: Anomalies, context: Context
) -> dict[str, list[Change]]:
    """Changes just before an entity's trouble. A crash counts later too, when scaling is a response."""
    first = {suspect.entity: signals[suspect.signals[0]] for suspect in suspects}
    timely: dict[str, list[Change]] = {}
    for change in sorted(context.changes):
        signal = first.get(entity := window.entities.find(change.entity))
        if signal is None or not signal.credibility:
            continue
        onset, end = window.times[anomalies.began(signal.row)], window.times[-1]
        # The slower a series grew, the later its onset was noticed.
        earliest = onset - max(CHANGE_LEAD, 3 * window.step, (end - onset) / 2)
        latest = (end if change.kind in ("restart", "oom_kill") else onset) + 2 * window.step
        if earliest <= change.time <= latest:
            timely.setdefault(entity, []).append(change)
    return timely
