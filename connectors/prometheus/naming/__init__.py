"""Decides which entity a series belongs to, and names the series.

`directory` collects what the series and `ownership` say about pods, machines and scrape targets. From that,
`entities` works out the entities, and `callees` the other end of a call. `series` names one series, and
`namer` caches the names.
"""
