"""Each entry of the table of faults is told from its signs."""

import shlex
from string import Template

import numpy as np
import pytest

from rca_agent.ranking.model.signs import SIGNS
from rca_agent.report import sentences
from rca_agent.report.checks import checks
from rca_agent.report.faults import FAULTS
from tests.ranking.faulty import BAD, CLIMB, ONSET, ROWS, System
from tests.ranking.shop import column, respelled


def happened(kind, entity="db"):
    return {"changes": [{"time": ONSET - 10, "entity": entity, "kind": kind}]}


def bad_node(system):
    return system.with_replicas(slow=lambda service, node: node == 2)


SLOW, FAILING = {"latency_seconds": 0.02 + 0.5 * BAD}, {"error_ratio": 0.001 + 0.3 * BAD}
# By summary: the kind, the series of db, what else is known, and the metric that must be shown.
CASES = {
    "has been changed": ("change", SLOW, happened("rollout"), "latency_seconds"),
    "has behaved differently since it restarted": ("change", FAILING, happened("restart"), "error_ratio"),
    "has a certificate that expired": (
        "certificate",
        FAILING | {"tls_cert_expiry_seconds": 15.0 * (ROWS - BAD.sum() - 1 - np.arange(ROWS)) + 5},
        {},
        "tls_cert_expiry_seconds",
    ),
    "is down, or has lost replicas": ("down", FAILING | {"up": 1.0 - BAD}, {}, "up"),
    "$ran_out of memory": (
        "memory",
        SLOW | {"memory_bytes": 1e9 * CLIMB, "memory_limit_bytes": 1e9},
        {},
        "memory_bytes",
    ),
    "is using far more memory": ("memory", SLOW | {"memory_bytes": 3e8 * (1 + 4 * BAD)}, {}, "memory_bytes"),
    "$ran_out of disk space": (
        "disk",
        FAILING | {"disk_free_bytes": 1e10 * (1 - CLIMB)},
        {},
        "disk_free_bytes",
    ),
    "was evicted from its node": ("disk", FAILING, happened("eviction"), "error_ratio"),
    "is straining its disk": ("disk", SLOW | {"disk_reads": 100 + 5000 * BAD}, {}, "disk_reads"),
    "is short of CPU": ("cpu", SLOW | {"cpu_cores": 0.2 + 1.5 * BAD}, {}, "cpu_cores"),
    "$ran_out of $resource": (
        "limit",
        SLOW | {"pool_in_use": np.round(20 * CLIMB), "pool_max": 20},
        {},
        "pool_in_use",
    ),
    "is held up by a lock or a long transaction": (
        "lock",
        SLOW | {"locks_waiting": 1 + 40 * BAD},
        {},
        "locks_waiting",
    ),
    "is answering with far more cache misses": (
        "cache",
        SLOW | {"hit_ratio": 0.95 - 0.8 * BAD},
        {},
        "hit_ratio",
    ),
    "is retrying its calls": (
        "retries",
        SLOW | {"retries_per_second": 0.5 + 200 * BAD},
        {},
        "retries_per_second",
    ),
    "is falling behind with queued work": (
        "backlog",
        {"queue_length": 5 + 300 * np.cumsum(BAD)},
        {},
        "queue_length",
    ),
    "is hard to reach over the network": (
        "network",
        SLOW | {"tcp_retransmits_per_second": 1 + 80 * BAD},
        {},
        "tcp_retransmits_per_second",
    ),
    "is failing requests": ("errors", FAILING, {}, "error_ratio"),
    "is slow": ("slow", SLOW, {}, "latency_seconds"),
    "": ("unknown", {"widgets": 10 + 90 * BAD}, {}, "widgets"),
}
# These need more than one entity's series, and have tests of their own.
ELSEWHERE = {
    "is making far more calls for each request",
    "is getting far more requests",
    "is hurting the workloads that run there",
}


def test_every_entry_has_a_test_and_names_only_signs_that_exist():
    assert sorted(fault.summary for fault in FAULTS) == sorted([*CASES, *ELSEWHERE])
    assert {sign for one in FAULTS for sign in (*one.shows, *one.may, *one.still)} <= {*SIGNS, "everything"}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("summary", CASES)
def test_a_fault_is_told_by_its_signs(summary, seed):
    kind, series, context, shown = CASES[summary]
    system = System(seed).set("db", **series)
    report = system.ask(context) if {*series} & {*SLOW, *FAILING} else system.ask(about=column(shown, "db"))
    cause = report.top_cause
    assert (cause.entity, cause.diagnosis.kind) == ("db", kind)
    assert cause.diagnosis.summary == Template(summary).substitute(
        ran_out="ran out", resource="pooled connections"
    )
    assert cause.diagnosis.series == column(shown, "db")


@pytest.mark.parametrize("seed", range(3))
def test_the_address_space_of_waiting_threads_is_no_use_of_memory(seed):
    series = SLOW | {"cpu_cores": 0.2 + 0.7 * BAD, "process_virtual_memory_bytes": 7e8 * (1 + 3 * BAD)}
    diagnosis = System(seed).set("db", **series).ask().top_cause.diagnosis
    assert (diagnosis.kind, diagnosis.series) == ("cpu", column("cpu_cores", "db"))


def test_what_ran_out_is_quoted_at_its_limit():
    report = System().set("db", **CASES["$ran_out of $resource"][1]).ask()
    assert "its pool in use reached 20 of 20" in sentences.headline(report)
    assert report.charts[column("pool_in_use", "db")].limit == 20


def test_what_is_only_near_its_limit_has_not_run_out():
    cause = System().set("db", **FAILING, disk_used_percent=93 * CLIMB).ask().top_cause
    assert cause.diagnosis.summary == "is running out of disk space"


@pytest.mark.parametrize(
    "series",
    [
        {"cache_misses_per_second": 100 - 90 * BAD},
        {"retries_per_second": 100 - 90 * BAD},
        {"pool_idle_connections": 2.0 * ~BAD},
        {"memory_free_bytes": 1e10 * (1.02 - CLIMB)},
        {"disk_free_bytes": np.where(np.arange(ROWS) == 30, 1e13, 1e11 - 3e10 * BAD)},
        {"log_messages_dropped": 1 + 50 * BAD},
        {"deadlines_missed": 1 + 50 * BAD},
        {"io_pressure_full_ratio": CLIMB},
        {"cert_expiry_warnings": 3.0 * BAD},
    ],
    ids=min,
)
def test_a_name_that_only_sounds_like_a_sign_is_none(series):
    diagnosis = System().set("db", **SLOW, **series).ask().top_cause.diagnosis
    assert diagnosis.kind not in ("cache", "retries", "limit", "network", "certificate")
    assert " out of " not in diagnosis.summary


def test_a_surge_is_the_fault_of_where_it_enters():
    system = System().set("db", **SLOW)
    for service in ("web", "cart", "search", "db"):
        system.set(service, requests_per_second=50 + 200 * BAD, cpu_cores=0.2 + 0.8 * BAD)
    cause = system.ask().top_cause
    assert (cause.entity, cause.diagnosis.summary) == ("web", "is getting far more requests")


def test_calls_that_no_request_accounts_for_are_the_callers_doing():
    system = System().set("db", requests_per_second=50 + 200 * BAD, cpu_cores=0.2 + 0.8 * BAD)
    cause = system.ask(about=column("cpu_cores", "db")).top_cause
    assert (cause.entity, cause.diagnosis.summary) == ("cart", "is making far more calls for each request")
    assert "give db more room" in cause.diagnosis.checks[1]


def test_a_series_that_shows_a_suspected_caller_is_not_also_set_aside():
    report = System().set("db", **SLOW).set("search", requests_per_second=50 + 40 * BAD).ask()
    shown = {evidence.series for cause in report.causes for evidence in cause.evidence}
    assert column("requests_per_second", "search") in shown
    assert shown.isdisjoint(other.evidence.series for other in report.unrelated)


def test_a_node_is_not_told_to_look_into_its_own_requests():
    cause = bad_node(System()).ask().top_cause
    assert (cause.entity, cause.diagnosis.summary) == ("node-2", "is hurting the workloads that run there")


def commands(**labels):
    system = System().set("db", **SLOW)
    system.frame = respelled(
        system.frame, lambda metric, service: column(metric, service, **(labels if service == "db" else {}))
    )
    report = system.ask(happened("rollout"))
    found = [piece.text for check in checks(report) for piece in check if piece.is_command]
    return report, list(map(shlex.split, found))


def test_commands_name_the_real_objects_and_their_cluster():
    report, found = commands(namespace="shop", pod="db-7d9c6b5f4d-x2k9p", cluster="prod")
    assert found[1] == ["kubectl", "-n", "shop", "rollout", "undo", "deployment/db"]
    assert "in the cluster prod" in report.top_cause.diagnosis.checks[1]


@pytest.mark.parametrize(
    "labels",
    [
        {"namespace": "a; rm -rf $HOME", "pod": "db-7d9c6b5f4d-x2k9p"},
        {"namespace": "--all", "pod": "db-7d9c6b5f4d-x2k9p"},
        {"namespace": "shop", "pod": "`id`-7d9c6b5f4d-x2k9p"},
        {"namespace": "shop", "pod": "db-0"},
        {"namespace": "shop", "pod": "db-29541234-x2k9p"},
    ],
)
def test_no_rollback_is_offered_for_an_odd_name_or_for_what_is_no_deployment(labels):
    assert commands(**labels)[1] == []
