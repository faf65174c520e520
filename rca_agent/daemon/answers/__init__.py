"""From an incident, or a question, to a report."""
