"""How well a rollout or other change fits each onset."""

import numpy as np

from connectors.arrays import Floats
from connectors.context import Change
from rca_agent.ranking.parameters import Parameters
from rca_agent.window.window import Window


def timeliness(change: Change, onsets: Floats, window: Window, p: Parameters) -> Floats:
    """Return how well a change fits each onset, from 0 to 1.

    A crash also counts after the onset. Scaling or a rollout does not, since it is then a response.
    """
    lead = onsets - change.time
    half_lead = max(p.change_seconds, p.change_rows * window.step)
    in_time = (lead >= -2 * window.step) | (change.kind in ("restart", "oom_kill"))
    return np.asarray(
        in_time * (change.time <= window.times[-1]) / (1 + (np.maximum(lead, 0) / half_lead) ** 2)
    )


def best_timeliness(
    changes: dict[str, list[Change]], onsets: Floats, window: Window, p: Parameters
) -> dict[str, Floats]:
    """Return the best timeliness among each entity's changes, for each onset."""
    return {
        entity: np.max([timeliness(one, onsets, window, p) for one in own], axis=0)
        for entity, own in changes.items()
    }
