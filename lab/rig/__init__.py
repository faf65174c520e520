"""What every stack is built with: hosts, links, visitors and monitoring."""
