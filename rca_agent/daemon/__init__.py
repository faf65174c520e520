"""The long-running service behind `rca-agent serve`.

An alert passes through the folders in this order:

1. `interfaces` receives the webhook, and `alerts` reads it.
2. `store` writes it down, with a request to analyse it.
3. `answers` takes the request, and gathers the samples from `window` and the context from `knowledge`.
4. `worker` runs the analysis in a second process, and `store` keeps the answer.
5. `notifications` sends it, and `follow_up` adds the details.

`health` reports the daemon's own problems. `service` wires the parts together, `schedule` runs their jobs,
and `server` runs it all as a process.
"""
