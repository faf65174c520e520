"""The long-running service.

An alert's way: http -> alerts -> store -> answers -> store -> notifications and ui. Meanwhile `history` keeps
samples and a graph ready, and `health` reports on it all. `service` wires these together, `schedule` runs its
jobs, and `server` makes it a process.
"""
