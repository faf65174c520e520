"""From abnormal series to likely causes: onset, evidence, the walk back and confidence."""
