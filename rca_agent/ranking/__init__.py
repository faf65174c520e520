"""From a window to its likely causes: `rank` runs `evidence` and the `model`, and `answer` reports."""
