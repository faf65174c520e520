"""Reads metrics, logs, traces and Kubernetes objects from other systems.

Every source of series implements `protocol.Connector`, and `sources.py` reads several as one.
"""
