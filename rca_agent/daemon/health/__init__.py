"""What the daemon says about itself: its jobs, status, logs and metrics."""
