"""Where alerts come from, and which of them belong together."""
