"""Where series come from: Prometheus, files and recordings, behind `connectors.protocol.Connector`."""
