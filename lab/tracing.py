"""Jaeger, and HotROD as one process that reports to it. Both listen everywhere, so they need the sandbox."""

from lab.process import Server
from lab.rig.site import Site

JAEGER_URL = "http://jaeger:16686"
FRONTEND_URL, METRICS_ADDRESS = "http://hotrod:8080", "hotrod:8083"
CALLS = {
    ("frontend", "customer"),
    ("frontend", "driver"),
    ("frontend", "route"),
    ("customer", "mysql"),
    ("driver", "redis"),
}


def start_jaeger(site: Site) -> Server:
    return site.start("jaeger:16686", "jaeger-all-in-one", "--memory.max-traces=2000")


def start_hotrod(site: Site, query_seconds: float) -> Server:
    """Start HotROD without its database lock, so that only the query's own delay makes it slow."""
    options = ("--metrics=prometheus", f"-D={query_seconds}s", "-M", "-W=10")
    return site.start(METRICS_ADDRESS, "example-hotrod", "all", *options)
