"""One Report, rendered several ways."""
