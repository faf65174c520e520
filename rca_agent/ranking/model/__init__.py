"""Which fault best explains the evidence: signals, the mechanisms between them, and the hypotheses."""
