"""The small shop from which the incident of `rca-agent demo` is recorded, and that the tutorial runs."""
