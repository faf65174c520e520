"""The long-running service behind `rca-agent serve`.

An alert passes through `http`, `alerts`, `store`, `answers` and `store` again, and its answer then goes to
`notifications` and `ui`. Meanwhile `history` keeps the samples and the graph current, and `health` reports
the daemon's own problems. `service` wires these together, `schedule` runs its jobs, and `server` runs it as a
process.
"""
