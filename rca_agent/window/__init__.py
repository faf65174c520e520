"""One time grid, and what each series on it is."""
