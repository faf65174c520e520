"""Finds out which profiles apply to a server, and how often its jobs are scraped. Start at `planner`."""
