"""Breaking a stack on a plan, keeping what its monitoring saw, and replaying that."""
