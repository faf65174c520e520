"""The rolling window of samples: keeping it current, on disk, and within its budget."""
