"""From an incident, or a request, to a report."""
