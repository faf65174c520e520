"""The commands of `python -m lab`, one per file."""
