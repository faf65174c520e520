"""From a window to its likely causes: `rank` runs `evidence`, `arrows` and `blame`, and `answer` reports."""
