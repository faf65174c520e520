"""What is known before any server is asked: the queries for each exporter, and the well-known systems."""
