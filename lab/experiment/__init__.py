"""Injects faults into a stack by a plan, records its monitoring, and replays the recording."""
