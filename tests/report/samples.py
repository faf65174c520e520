"""A report and a graph with something in every field."""

import shlex
from dataclasses import replace
from datetime import UTC, datetime

from connectors.context import Change, Gap, Origin
from connectors.logs.model import LogComparison, LogPattern
from connectors.names import format_series
from connectors.traces.results import ExampleTrace, OperationChange, OperationComparison
from rca_agent.discovery.graph import Edge, Graph, PairCheck, SeriesCheck
from rca_agent.report.details import Details, Logs, Missing, Move, Part, Recurrence
from rca_agent.report.model import Cause, Chart, Diagnosis, Evidence, GraphUse, Link, Report, Unrelated

START = datetime(2026, 3, 1, 3, 0, tzinfo=UTC).timestamp()
MARKUP = "<img src=x onerror=alert(1)>\"'&amp;"


def moment(seconds):
    return datetime.fromtimestamp(START + seconds, UTC)


def series(metric, service):
    return format_series(metric, {"service": service})


def report(culprit="db", rows=60, others=1, remark="it cannot reach the target"):
    """The fault begins two thirds in. Rows are 10 s apart."""
    onset, charts = rows * 2 // 3, {}

    def evidence(metric, entity, usual, current, unit):
        name = series(metric, entity)
        values = [(usual if row < onset else current) * (1 + row % 7 / 300) for row in range(rows)]
        origin = Origin(f"avg({name})", "http://localhost:9090/prom")
        charts[name] = Chart(entity, unit, values, (usual * 0.9, usual * 1.1), origin)
        return Evidence(name, entity, "unknown", "rose", usual, current, unit, 20.0, moment(10 * onset))

    cpu = evidence("cpu_cores", culprit, 0.1, 0.95, "cores")
    memory = evidence("memory_bytes", culprit, 2.0**20, 2.0**30, "bytes")
    orders = evidence("latency_seconds", "orders", 0.012, 0.48, "seconds")
    front = evidence("latency_seconds", "front", 0.05, 1.5, "seconds")
    noise = [evidence("cpu_cores", f"batch-{index}", 1.0, 4.0, "cores") for index in range(others)]
    path = [cpu.series, orders.series, front.series]
    links = [Link(*path[:2], "learned", 1, 0.5, 0.9, (remark,)), Link(*path[1:], "known")]
    change = Change(START + 10 * onset - 20, culprit, "rollout", remark)
    return Report(
        "cause_found",
        moment(10 * (rows - 1)),
        front.series,
        cpu.onset,
        [Cause(culprit, cpu.series, 0.87, path, [cpu, memory], links, [change]),
         Cause("orders", orders.series, 0.1, path[1:], [orders], links[1:])],
        [front, orders],
        [Unrelated(one, remark) for one in noise],
        GraphUse("given", "var-lingam", 12, 3),
        gaps=[Gap(START + 100, START + 150, remark)],
        times=[START + 10 * row for row in range(rows)],
        charts=charts,
    )  # fmt: skip


def diagnosed(culprit="db", confidence=0.87, **changes):
    """Its pool has run out, which the path does not show."""
    plain = report(culprit)
    first, charts, pool = plain.causes[0], dict(plain.charts), []
    for metric, limit, unit in (("connections_used_ratio", 1, "ratio"), ("connections", 20, "")):
        name, usual = series(metric, culprit), 0.35 * limit
        values = [min(usual * (1 + max(row - 39, 0) / 4), limit) for row in range(60)]
        charts[name] = Chart(culprit, unit, values, (usual * 0.9, usual * 1.1), limit=1 if unit else None)
        pool.append(Evidence(name, culprit, "unknown", "rose", usual, limit, unit, 20.0, plain.onset))
    checks = [f"See who holds them: `{command(culprit)}`.", f"Raise the limit of {culprit}."]
    diagnosis = replace(Diagnosis("limit", 0.95, "ran out of connections", pool[0].series, checks), **changes)
    first = replace(first, confidence=confidence, evidence=[*first.evidence, *pool], diagnosis=diagnosis)
    return replace(plain, causes=[first, *plain.causes[1:]], charts=charts)


def command(name):
    return shlex.join(["kubectl", "logs", "--selector", f"app={name}"])


def unmeasured():
    """No series of the cause moved: orders suffers from it."""
    plain = report()
    first, orders = plain.causes
    diagnosis = Diagnosis("slow", 0.95, "became slow", orders.series)
    store = replace(
        orders, entity="db", confidence=0.9, changes=first.changes, share=0.5, diagnosis=diagnosis
    )
    return replace(plain, causes=[store, replace(store, entity="zone-b", confidence=0.05, changes=[])])


def detailed(text="x", link="http://localhost:3000/explore?q=(a b)"):
    """`text` goes wherever a label, a log or a trace could put it."""
    plain, onset = report(), START + 400
    cpu, origin = plain.causes[0].series, Origin("up")
    labels = {"method": "POST", "handler": "/checkout", "version": text}
    line = f"pool {text} exhausted after "
    pattern = LogPattern(
        line + "<*> ms", "error", 1234, 0, True, True, None, onset, line + "512 ms", None, link
    )
    grown = LogPattern("retry <*>", "info", 900, 30, False, False, 110.0, onset, "retry 3")
    examples = (ExampleTrace("4bf92f35", link, 1.2),)
    change = OperationChange("db", f"SELECT {text}", f"FROM {text}", "latency", 0.06, 0.41, 1, 1, examples)
    job, symptom = (Move(name, series("cpu", name), "rose", onset, origin) for name in ("backup", "front"))
    details = Details(
        START + 600,
        {"db": cpu, "orders": plain.causes[1].series},
        (START, onset - 30),
        (onset - 30, START + 590),
        [Recurrence(job, [1, 7], "well", symptom)],
        [Part("db", cpu, labels, 0.99, 0.05, 0.04, 2.0, "seconds", True, f"sum({cpu})")],
        [Logs("db", LogComparison((pattern, grown), 3000, link=link)), Logs("orders", LogComparison((), 77))],
        [OperationComparison("db", "db", 20, 20, (change,))],
        [Missing("traces", None, f"the store said {text}.")],
    )
    return replace(plain, details=details)


def graph(name="db"):
    cpu, orders, front = series("cpu", name), series("latency", "orders"), series("latency", "front")
    edges = (
        Edge(cpu, orders, 1, 0.5, support=0.9, marks=("residuals depend on each other",)),
        Edge(orders, front, 0, -0.25, directed=False, support=0.6),
        Edge(front, front, 1, 0.777),
    )
    return Graph(
        "pc",
        (cpu, orders, front),
        edges,
        rows=100,
        set_aside={series("limit", name): "constant"},
        series_checks=(SeriesCheck(cpu, 0.912, 0.001, -8.0, True),),
        pair_checks=(PairCheck(cpu, orders, 0.123, 0.002, 0.4),),
    )
