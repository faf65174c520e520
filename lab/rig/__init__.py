"""What every stack is built with: hosts, network links, traffic and monitoring."""
