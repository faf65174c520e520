"""The client for Prometheus's HTTP API. It knows nothing of what the series mean."""
