"""The observations that all hypotheses are judged on."""

from dataclasses import dataclass

from connectors.arrays import Floats
from connectors.context import Change
from rca_agent.ranking.evidence.deviations import Deviations
from rca_agent.ranking.evidence.equations import Equations
from rca_agent.ranking.evidence.history import History
from rca_agent.ranking.model.inventory import Inventory
from rca_agent.ranking.model.question import Question
from rca_agent.ranking.model.structure import Structure
from rca_agent.window.window import Window


@dataclass(frozen=True)
class Observations:
    window: Window
    history: History
    measured: Inventory
    deviations: Deviations
    question: Question
    changes: dict[str, list[Change]]  # by entity
    changed: dict[str, Floats]  # and how well the timeliest of them fits each span
    faults: dict[str, int]  # the row of the onset, by each entity that is known to be at fault
    structure: Structure | None  # None where no graph is to be used
    equations: Equations | None
    volumes: dict[str, Floats]
    quiet_samples: int
