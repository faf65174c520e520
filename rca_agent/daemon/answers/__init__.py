"""Turns an incident, or a person's question, into a report."""
