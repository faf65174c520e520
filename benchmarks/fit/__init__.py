"""Fit the ranker's weights to labelled cases, and score it with each source left out in turn."""
