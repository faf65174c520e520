"""Reads the series of a few entities that no profile reads, for the second look.

`selectors` says where their series are, `scan` fetches them, and `candidates` turns them into rates and
means. `searcher` runs these steps.
"""
