"""Decides which entity a series belongs to, and names the series. Start at `series`."""
