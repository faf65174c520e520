"""Where alerts come from, and what their labels say."""
