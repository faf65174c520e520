"""Turn a ranking into a Report, with its evidence, charts, checks and notes."""
