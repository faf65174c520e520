"""Reads all that a few entities show, beyond the signals of the profiles."""
