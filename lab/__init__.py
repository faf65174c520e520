"""A small real system on loopback: services that can be broken, and the servers that watch them."""
