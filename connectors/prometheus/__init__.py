"""Reads any server that has Prometheus's HTTP API, given only its URL.

`connector.py` ties the steps together. Each step imports only from those before it:

`promql.py` parses and rewrites queries.
`profiles/` holds the queries for each known exporter.
`api/` sends the requests.
`discovery/` finds out which profiles apply to the server.
`naming/` decides which entity each series belongs to.
`fetching/` runs the queries and builds the batch.
`alerts/` finds the series behind an alert.
`search/` reads what no profile reads, and `survey.py` describes the server for `rca-agent check`.
`snapshot.py` stores what the steps have learned, for a daemon that restarts.
"""
