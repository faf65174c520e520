"""Findings that follow the first answer: the look-back, the affected part, log patterns and traces."""
