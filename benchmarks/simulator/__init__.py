"""A seeded microservice fleet with known faults, for tests and benchmarks."""

from benchmarks.simulator.scenarios import SCENARIOS
from benchmarks.simulator.simulation import Simulation, simulate

__all__ = ["SCENARIOS", "Simulation", "simulate"]
