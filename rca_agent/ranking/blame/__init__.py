"""Which anomalies explain which, and who is left to blame."""
