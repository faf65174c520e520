"""How well each kind of fault in faults.toml fits the signs of a place."""

import numpy as np

from connectors.arrays import Floats, Mask
from rca_agent.ranking.model.signs import SIGNS
from rca_agent.ranking.parameters import Parameters
from rca_agent.report.faults import FAULTS


def _listed(column: str) -> Mask:
    """Return (faults, signs): whether each fault lists each sign in that column."""
    rows = (getattr(fault, column) for fault in FAULTS)
    return np.array([[sign in row or "everything" in row for sign in SIGNS] for row in rows])


SHOWS, _MAY, _STILL = map(_listed, ("shows", "may", "still"))
_ODDS = np.array([fault.odds for fault in FAULTS])


def fault_odds(signs: Floats, p: Parameters) -> Floats:
    """Turn signs of shape (..., signs) into the odds of each fault, of shape (..., faults)."""
    against = np.where(_STILL, p.contrary, p.unforeseen * ~(SHOWS | _MAY))
    telling = np.stack([signs[..., own].max(axis=-1, initial=not own.any()) for own in SHOWS], axis=-1)
    return np.asarray(_ODDS * telling**2 * np.exp(-signs @ against.T))
