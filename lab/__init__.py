"""Real systems on loopback: services that can be broken, and the servers that monitor them."""
