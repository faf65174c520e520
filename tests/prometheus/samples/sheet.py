"""Raw series, and beside them the values that each profile should give."""

from connectors.names import format_series, parse_series
from tests.prometheus.tools import counter, gauge

HISTORY, EXPECTED = {}, {}


def has(metric, samples, **labels):
    HISTORY[format_series(metric, labels)] = samples


def gives(profile, labels, **values):
    EXPECTED.setdefault(profile, {}).update({format_series(name, labels): v for name, v in values.items()})


def serves(profile, whose, labels, total, duration, ok, failed, unit=1, prefix=""):
    """8 good and 2 failed requests a second. They take 0.2 s on average, and all between 0.1 and 0.3 s."""
    for status, rate in ((ok, 8), (failed, 2)):
        own = {**labels, **status}
        if total:
            has(total, counter(rate), **own)
        has(f"{duration}_count", counter(rate), **own)
        has(f"{duration}_sum", counter(rate * 0.2 * unit), **own)
        for bound, share in ((f"{0.1 * unit:g}", 0), (f"{0.3 * unit:g}", 1), ("+Inf", 1)):
            has(f"{duration}_bucket", counter(rate * share), **own, le=bound)
    values = {"requests_per_second": 10, "error_ratio": 0.2, "latency_seconds": 0.2}
    values |= {} if "server" in whose else {"latency_p95_seconds": 0.29}
    gives(profile, whose, **{prefix + name: value for name, value in values.items()})


def status(label, ok="200", failed="503"):
    return {label: ok}, {label: failed}


def call(client, server, client_namespace="", server_namespace=""):
    return {
        "client": client,
        "server": server,
        "client_namespace": client_namespace,
        "server_namespace": server_namespace,
    }


def copies(profile, whose, labels, counters=None, gauges=None):
    """Signals that are one counter's rate or one gauge's value, each with a number of its own."""
    pairs = [(each, counter) for each in (counters or {}).items()] + [
        (each, gauge) for each in (gauges or {}).items()
    ]
    for value, ((metric, signal), samples) in enumerate(pairs, 1):
        name, own = parse_series(metric)
        has(name, samples(value), **labels, **own)
        gives(profile, whose, **{signal: value})
