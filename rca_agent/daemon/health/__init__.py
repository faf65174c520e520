"""The daemon's own health: its jobs, status, logs and metrics."""
