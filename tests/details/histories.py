"""Raw series for a real Prometheus, and a report about one of the series that the connector makes of them."""

import time
import zlib

import numpy as np

from connectors.names import format_series
from rca_agent.daemon.incident import utc
from rca_agent.report.model import Cause, Chart, Evidence, Report

END = int(time.time()) // 60 * 60 - 60
ONSET, STEP, DAY = END - 180, 15, 86_400
TODAY = np.arange(END - 1800, END + 1, STEP)
BOUNDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, np.inf)


def stepped(before, during):
    """None stands for a series that does not exist then."""
    return np.where(TODAY >= ONSET, *(np.nan if one is None else float(one) for one in (during, before)))


class History(dict):
    def __init__(self, times=TODAY):
        self.times = times

    def gauge(self, metric, values, **labels):
        name = format_series(metric, labels)
        values = values * self._noise(name)
        self[name] = [
            (int(at), value) for at, value in zip(self.times, values, strict=True) if value == value
        ]

    def counter(self, metric, rates, noisy=True, **labels):
        name = format_series(metric, labels)
        rates = rates * (self._noise(name) if noisy else np.ones(len(self.times)))
        totals = np.nancumsum(rates * STEP)
        self[name] = [(int(at), totals[row]) for row, at in enumerate(self.times) if rates[row] == rates[row]]

    def requests(self, rate, seconds=0.04, failing=0.0, code="500", **labels):
        self.counter("http_requests_total", rate * (1 - failing), code="200", **labels)
        if np.any(failing):
            self.counter("http_requests_total", rate * failing, code=code, **labels)
        self.counter("http_request_duration_seconds_count", rate, noisy=False, **labels)
        self.counter("http_request_duration_seconds_sum", rate * seconds, **labels)
        for bound in BOUNDS:
            le = f"{bound:g}".replace("inf", "+Inf")
            self.counter(
                "http_request_duration_seconds_bucket", rate * (seconds <= bound), False, le=le, **labels
            )

    def _noise(self, name):
        return np.random.default_rng(zlib.crc32(name.encode())).uniform(0.95, 1.05, len(self.times))


def report_on(batch, metric, service, movement="rose", target=None):
    """As if an analysis had blamed the service for this series."""
    evidence, charts = [], {}
    for wanted, whose, moved in [(metric, service, movement), *([(*target, "rose")] if target else [])]:
        name = max(one for one in batch.frame if one.startswith(wanted + "{") and f'service="{whose}"' in one)
        info = batch.context.series[name]
        evidence.append(Evidence(name, whose, info.kind, moved, 1, 2, info.unit, 9, utc(ONSET)))
        charts[name] = Chart(whose, info.unit, [], None, batch.context.origins[name])
    cause = Cause(service, evidence[0].series, 0.9, [], evidence[:1])
    target = evidence[1].series if target else None
    return Report("cause_found", utc(END), target, utc(ONSET), [cause], charts=charts, observed=evidence[1:])
