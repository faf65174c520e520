"""Reads Jaeger or Tempo, for the calls between services (`calls`) and the operation that changed.

For the latter, `comparison` drives the steps: `sampling` fetches traces from a `store`, `usage` measures each
operation in them, and `growth` tests which ones grew.
"""
