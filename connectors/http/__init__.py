"""HTTP for every connector: how to reach a server, how to sign in, and what its failures mean."""
