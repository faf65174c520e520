"""Finds the log patterns that are new in an incident, in Loki, OpenSearch or Elasticsearch.

`search` drives the steps. `reading` fetches a bounded sample from a `store`, `parsing` extracts each line's
message, `mining` groups messages into patterns, and `comparison` picks those that changed. The quiet period
is the baseline before the incident.
"""
