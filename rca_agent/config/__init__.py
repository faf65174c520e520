"""The settings of config.yaml, one module per section."""
