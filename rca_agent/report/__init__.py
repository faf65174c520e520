"""The `Report` that an analysis returns, and its text, JSON, Markdown and HTML forms."""
