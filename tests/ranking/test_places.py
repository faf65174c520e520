"""A cause may be what the sufferers share, and nothing is blamed where nothing is harmed."""

import numpy as np
import pytest

from tests.ranking.faulty import BAD, CLIMB, ONSET, ROWS, System
from tests.ranking.shop import CALLS, SERVICES, column, culprit

each_seed = pytest.mark.parametrize("seed", range(3))


@each_seed
def test_a_callee_without_series_is_named_if_all_its_callers_suffer(seed):
    system = System(seed, [*CALLS, ("cart", "auth"), ("search", "auth")])
    report = system.pass_on("auth", "latency_seconds", 0.5 * BAD).ask()
    assert culprit(report) == "auth" and report.top_cause.evidence[0].entity in ("cart", "search")
    assert not any(one.share for one in report.causes[1:] if one.entity == "web")


@each_seed
def test_it_is_not_if_another_of_its_callers_is_well(seed):
    system = System(seed, [*CALLS, ("cart", "auth"), ("search", "auth")])
    assert culprit(system.set("search", latency_seconds=0.02 + 0.5 * BAD).ask()) == "search"


@each_seed
def test_a_rollout_does_not_convict_a_callee_that_stayed_well(seed):
    rollout = {"changes": [{"time": ONSET, "entity": "search", "kind": "rollout"}]}
    cause = System(seed).set("web", error_ratio=0.001 + 0.05 * BAD).ask(rollout).top_cause
    assert cause.entity == "web" or cause.confidence < 0.8


@each_seed
@pytest.mark.parametrize(
    ("slow", "cause"),
    [
        (lambda service, node: node == 3, "node-3"),
        (lambda service, node: node in (2, 3), "zone-1"),
        (lambda service, node: (service, node) == ("pay", 3), "pay"),
        (lambda service, node: service == "pay", "pay"),
    ],
)
def test_the_cause_is_what_the_slow_replicas_share(slow, cause, seed):
    assert culprit(System(seed).with_replicas(slow).ask()) == cause


@each_seed
@pytest.mark.parametrize(("metric", "cause"), [("exited_containers", "db"), ("cpu_cores", "node-1")])
def test_a_node_starves_its_workloads_only_of_a_resource(metric, cause, seed):
    system = System(seed, [("web", "db")], ("web", "db")).set("db", latency_seconds=0.02 + 1.5 * BAD)
    system.calls = []
    system.context["placement"] = [
        {"entity": one, "pod": f"{one}-1", "node": "node-1"} for one in ("web", "db")
    ]
    system.frame[f'node_{metric}{{node="node-1"}}'] = 1 + 3.0 * BAD
    assert culprit(system.ask()) == cause


@each_seed
def test_memory_that_waiting_requests_hold_does_not_clear_a_starved_node(seed):
    system = System(seed, [("web", "db")], ("web", "db")).set("db", latency_seconds=0.02 + 1.5 * BAD)
    system.context["placement"] = [{"entity": "db", "pod": "db-1", "node": "node-1"}]
    system.frame['node_cpu_cores{node="node-1"}'] = 1 + 3.0 * BAD
    without = system.ask().top_cause
    cause = system.set("db", memory_bytes=3e8 * (1 + 0.3 * BAD)).ask().top_cause
    assert cause.entity == without.entity == "node-1"
    assert cause.confidence > without.confidence - 0.1


def test_a_pod_that_starts_on_a_bad_node_does_not_clear_it():
    system = System().with_replicas(lambda service, node: node == 3)
    late = column("latency_seconds", "pay", pod="pay-6")
    system.frame[late] = np.where(np.roll(BAD, 2) * BAD, system.noisy(0.62), np.nan)
    system.context["placement"].append({"entity": "pay", "pod": "pay-6", "node": "node-3"})
    assert culprit(system.ask()) == "node-3"


def test_a_zone_may_have_the_name_of_a_service():
    system = System().with_replicas(lambda service, node: node in (2, 3))
    system.context["zones"] |= {"node-2": "web", "node-3": "web"}
    assert culprit(system.ask()) == "zone web"


@each_seed
def test_a_store_is_behind_the_callers_that_turn_unready(seed):
    system = System(seed).set("db", latency_seconds=0.02 + BAD)
    assert culprit(system.set("cart", ready=1.0 - np.roll(BAD, 2) * BAD).ask()) == "db"


@each_seed
def test_a_consumer_that_stalls_is_behind_its_queue(seed):
    system = System(seed, [*CALLS, ("cart", "broker"), ("mail", "broker")])
    system.set("broker", queue_depth=5 + 700 * np.cumsum(BAD)).set("mail", requests_per_second=50.0 * ~BAD)
    cause = system.ask(about=column("queue_depth", "broker")).top_cause
    assert (cause.entity, cause.diagnosis.kind) == ("mail", "backlog")


@each_seed
def test_a_flushed_cache_is_behind_the_load_on_its_store(seed):
    system = System(seed, [*CALLS, ("cart", "cache")]).set("cache", hit_ratio=0.95 - 0.8 * BAD)
    system.set("db", requests_per_second=50 + 400 * BAD, cpu_cores=0.2 + 1.6 * BAD)
    assert culprit(system.set("db", latency_seconds=0.02 + 0.3 * BAD).ask()) == "cache"


def test_a_service_whose_calls_are_unknown_may_be_waiting_for_something_unseen():
    system = System().set("db", latency_seconds=0.02 + 0.5 * BAD)
    assert not any("not measured" in note for note in system.ask().notes)
    system.calls = []
    assert any("waiting for something that is not measured" in note for note in system.ask().notes)


@each_seed
def test_load_that_grows_and_harms_nothing_is_not_blamed(seed):
    system, load = System(seed), 1 + np.clip((np.arange(ROWS) - ROWS + 35) / 25, 0, 1)
    for service in SERVICES:
        system.set(service, requests_per_second=50 * load, cpu_cores=0.2 * load)
    assert culprit(system.ask(about=None)) is None


@each_seed
def test_a_rollout_is_blamed_only_if_it_harms(seed):
    rollout = {"changes": [{"time": ONSET, "entity": "db", "kind": "rollout"}]}
    system = System(seed).set("db", cpu_cores=0.2 + 0.2 * BAD)
    assert culprit(system.ask(rollout, about=None)) is None
    assert culprit(system.set("db", error_ratio=0.001 + 0.2 * BAD).ask(rollout, about=None)) == "db"


def test_a_disk_that_has_filled_is_a_fault_before_anything_suffers():
    cause = System().set("mail", disk_used_percent=100 * CLIMB).ask(about=None).top_cause
    assert (cause.entity, cause.diagnosis.kind) == ("mail", "disk")
