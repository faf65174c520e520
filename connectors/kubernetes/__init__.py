"""Reads calls, changes, problems and placement from the Kubernetes API server.

`api` lists and watches, and `objects` reduces each object to a digest. `inventory` holds the digests and
`journal` their changes. `state` turns both into a context, and `source` keeps the state up to date.
"""
