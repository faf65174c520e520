"""The stacks. Each module's `build(site, seed)` starts one, and returns its faults and harmless events.

Its `FAULTS` gives each fault's true kind, and lets a mistyped one be refused before anything starts.
"""

import importlib
from types import ModuleType

NAMES = ("classic", "queue", "deep", "hotrod", "kubernetes", "sealed")


def load(stack: str) -> ModuleType:
    return importlib.import_module(f"lab.stacks.{stack}")


def is_sealed(stack: str, seed: int) -> bool:
    """No answer on a sealed recording is looked at until a ranker is frozen, so that none is tuned to it."""
    return stack == "sealed" or (stack == "kubernetes" and seed % 3 == 0)
