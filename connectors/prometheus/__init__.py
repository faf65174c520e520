"""Reads any server that speaks Prometheus's HTTP API, given only its URL. Start at `connector`."""
