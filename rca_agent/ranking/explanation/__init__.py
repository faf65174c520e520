"""Explain a ranked suspect: which of its series moved, the kind of fault, and its path to the alert."""
