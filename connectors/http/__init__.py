"""HTTP for all connectors: connection settings, authentication, limits and error messages."""
