"""A small system with a known fault, and what must hold of every report."""

import json
import warnings
from itertools import pairwise

import numpy as np
import pandas as pd

import rca_agent
from connectors.names import format_series, parse_series
from lab.invariants import violations
from rca_agent.report.render import FORMATS, render

END = 1_800_000_000
CALLS = [("web", "cart"), ("cart", "db"), ("web", "search")]
SERVICES = ("db", "cart", "search", "web", "mail")  # callees first; nobody calls mail
FAULT_ROWS = 12


def column(metric, service, **labels):
    return format_series(metric, {"service": service, **labels})


TARGET = column("latency_seconds", "web")


def shop(faulty=("db",), rows=160, step=15, fault_rows=FAULT_ROWS, seed=0):
    """The faulty services burn CPU in the last rows, which slows them and all who call them."""
    random = np.random.default_rng(seed)
    during = np.arange(rows) >= rows - fault_rows
    columns, latency = {}, {}

    def around(level):
        return level * random.uniform(0.9, 1.1, rows)

    for service in SERVICES:
        burning = during * (service in faulty)
        waited = sum(latency[callee] for caller, callee in CALLS if caller == service)
        latency[service] = around(0.02) * (1 + 20 * burning) + waited
        columns[column("latency_seconds", service)] = latency[service]
        columns[column("cpu_cores", service)] = around(0.2) * (1 + 6 * burning)
        columns[column("memory_bytes", service)] = around(3e8)
        columns[column("requests_per_second", service)] = around(50)
    return pd.DataFrame(columns, index=END - step * np.arange(rows)[::-1])


def respelled(frame, spell):
    """`spell(metric, service)` gives each column's new name."""
    return frame.rename(columns=lambda name: spell(parse_series(name)[0], parse_series(name)[1]["service"]))


def with_pods(frame, pods=("a", "b", "c")):
    random = np.random.default_rng(1)
    copies = [
        respelled(frame, lambda metric, service, pod=pod: column(metric, service, pod=f"{service}-{pod}"))
        for pod in pods
    ]
    joined = pd.concat(copies, axis=1)
    return joined * random.uniform(0.99, 1.01, joined.shape)


def ask(frame, *arguments, **options):
    """`analyze`, which must not warn, change the frame or contradict itself."""
    untouched = frame.copy()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        report = rca_agent.analyze(frame, *arguments, **options)
    pd.testing.assert_frame_equal(frame, untouched)
    check(report, set(map(str, frame.columns)))
    return report


def check(report, columns, formats=FORMATS):
    assert violations(report) == []
    assert all(render(report, format) for format in formats)
    assert json.loads(render(report, "json"))["verdict"] == report.verdict
    assert (report.verdict == "cause_found") == bool(report.causes) == bool(report.onset)
    assert len({cause.entity for cause in report.causes}) == len(report.causes)
    confidences = [cause.confidence for cause in report.causes]
    assert confidences == sorted(confidences, reverse=True)
    assert all(0 <= confidence <= 1 for confidence in confidences)
    bystanders = [*report.affected, *(other.evidence for other in report.unrelated)]
    assert culprit(report) not in {evidence.entity for evidence in bystanders}
    assert set(report.charts) <= columns
    assert all(len(chart.values) == len(report.times) for chart in report.charts.values())
    for cause in report.causes:
        assert cause.path[0] == cause.series == cause.evidence[0].series
        assert cause.diagnosis.series in {evidence.series for evidence in cause.evidence}
        assert len(cause.diagnosis.checks) in (1, 2, 3)
        assert report.target in (None, cause.path[-1])
        assert len(set(cause.path)) == len(cause.path)
        assert [(link.cause, link.effect) for link in cause.links] == list(pairwise(cause.path))
        assert set(cause.path) <= set(report.charts)
        assert len({(one.series, one.movement) for one in cause.evidence}) == len(cause.evidence)
    for evidence in [*(one for cause in report.causes for one in cause.evidence), *report.affected]:
        assert evidence.onset <= report.at
        if evidence.usual is not None and evidence.current is not None:
            rise = evidence.current - evidence.usual
            assert rise > 0 if evidence.movement == "rose" else rise < 0, evidence


def culprit(report):
    return report.causes[0].entity if report.causes else None
