"""What happens to real systems, and what the report should say of it."""

import numpy as np
import pandas as pd
import pytest

import rca_agent
from connectors.context import Change, Context, Gap
from connectors.names import format_series
from rca_agent.quiet import quiet_history
from tests.ranking.shop import (
    CALLS,
    END,
    FAULT_ROWS,
    TARGET,
    ask,
    column,
    culprit,
    respelled,
    shop,
    with_pods,
)

ONSET = END - 15 * (FAULT_ROWS - 1)
DB_CPU, DB_LATENCY = column("cpu_cores", "db"), column("latency_seconds", "db")
CART_LATENCY = column("latency_seconds", "cart")
OPAQUE = {"latency_seconds": "m1", "cpu_cores": "m2", "memory_bytes": "m3", "requests_per_second": "m4"}


def of(frame, text):
    return [name for name in frame if text in name]


def raw_pod(metric, service, suffix="x7k2p"):
    """As cAdvisor labels a container, and the Prometheus Operator the kubelet that it was scraped from."""
    labels = {"namespace": "shop", "pod": f"{service}-5d8f7c9b64-{suffix}", "container": "main"}
    labels |= {"id": f"/kubepods/{suffix}", "name": service + suffix, "image": f"{service}:{suffix}"}
    return format_series(f"container_{metric}", labels | {"job": "kubelet", "service": "kubelet"})


def test_the_path_follows_the_calls():
    report = ask(shop(), TARGET, topology=CALLS)
    assert report.causes[0].path == [DB_CPU, DB_LATENCY, CART_LATENCY, TARGET]
    assert [link.basis for link in report.causes[0].links] == ["same_entity", "known", "known"]
    assert {victim.entity for victim in report.affected} == {"cart", "web"}
    evidence = report.causes[0].evidence[0]
    assert (evidence.usual, evidence.current) == pytest.approx((0.2, 1.4), rel=0.1)


@pytest.mark.parametrize(
    "spell",
    [
        lambda metric, service: f"{service}_{metric}",
        lambda metric, service: f"{metric}_{service}",
        lambda metric, service: f"{service}.{OPAQUE[metric]}",
        lambda metric, service: format_series(metric, {"job": service, "instance": f"{service}:80"}),
        lambda metric, service: format_series(metric, {"pod": f"{service}-5d8f7c9b64-x7k2p"}),
        lambda metric, service: column(OPAQUE[metric], service),
        raw_pod,
    ],
    ids=["service_metric", "metric_service", "opaque", "job", "pod", "unknown metrics", "cadvisor"],
)
def test_any_naming(spell):
    report = ask(respelled(shop(), spell), spell("latency_seconds", "web"), topology=CALLS)
    assert culprit(report) == "db"


@pytest.mark.parametrize("label", ["namespace", "cluster"])
def test_equal_names_in_two_places(label):
    places = {"blue": shop(), "green": shop(faulty=(), seed=1)}
    parts = [
        respelled(frame, lambda metric, service, place=place: column(metric, service, **{label: place}))
        for place, frame in places.items()
    ]
    frame, target = pd.concat(parts, axis=1), column("latency_seconds", "web", **{label: "blue"})
    for calls in (CALLS, [(f"blue/{caller}", f"blue/{callee}") for caller, callee in CALLS]):
        report = ask(frame, target, topology=calls)
        assert culprit(report) == "blue/db"
        assert [link.basis for link in report.causes[0].links] == ["same_entity", "known", "known"]


def rolled_out(frame, spell, rows):
    """Every service gets a new pod at each of these rows."""
    bounds = zip([0, *rows], [*rows, len(frame)], ("x7k2p", "b4n9q", "z2w5r"), strict=False)
    parts = [
        respelled(frame.iloc[first:last], lambda metric, service, pod=pod: spell(metric, service, pod))
        for first, last, pod in bounds
    ]
    return pd.concat(parts, axis=1)


@pytest.mark.parametrize("rows", [[-FAULT_ROWS], [60, -FAULT_ROWS]])
@pytest.mark.parametrize(
    "spell",
    [raw_pod, lambda metric, service, pod: column(metric, service, pod=pod, node=f"node-{pod}")],
    ids=["cadvisor", "moving nodes"],
)
def test_a_rollout_loses_no_history(spell, rows):
    assert ask(rolled_out(shop(faulty=()), spell, rows)).verdict == "no_anomaly"
    report = ask(rolled_out(shop(), spell, rows), topology=CALLS)
    assert culprit(report) == "db"
    assert report.causes[0].evidence[0].usual == pytest.approx(0.2, rel=0.1)


def test_errors_in_bursts_do_not_rise_from_zero_to_zero():
    frame, errors = shop(), column("error_ratio", "db")
    frame[errors] = 0.0
    frame.loc[frame.index[[-12, -11, -8, -7, -4]], errors] = 0.6
    (evidence,) = (one for one in ask(frame, TARGET).causes[0].evidence if one.series == errors)
    assert (evidence.usual, evidence.current, evidence.measure) == (0, 0.6, "peak")


def test_one_bad_replica_is_shown_with_its_own_values():
    frame, bad = with_pods(shop(faulty=())), column("cpu_cores", "db", pod="db-b")
    frame[column("cpu_cores", "db", pod="db-a")] *= 10  # always the busiest, and not at fault
    frame.loc[ONSET:, bad] *= 9
    report = ask(frame)
    evidence = report.causes[0].evidence[0]
    assert (evidence.series, evidence.instance) == (bad, "db-b")
    assert (evidence.usual, evidence.current) == pytest.approx((0.2, 1.8), rel=0.1)
    assert report.charts[bad].values[-1] == pytest.approx(frame[bad].iloc[-1], rel=1e-5)


@pytest.mark.parametrize(("metric", "factor"), [("cpu_cores", 5), ("requests_per_second", 3.02)])
def test_no_replica_is_named_when_all_moved(metric, factor):
    frame = with_pods(shop(faulty=()) * 0 + 50)
    frame.loc[ONSET:, of(frame, f'{metric}{{pod="db')] *= [factor, factor - 0.04, factor - 0.04]
    frame.loc[ONSET:, of(frame, 'latency_seconds{pod="db')] *= 9
    assert {evidence.instance for evidence in ask(frame).causes[0].evidence} == {None}


@pytest.mark.parametrize("service", ["web", "db"])
@pytest.mark.parametrize("metric", ["latency_seconds", "cpu_cores"])
def test_the_target_may_be_one_pod(metric, service):
    target = column(metric, service, pod=f"{service}-b")
    report = ask(with_pods(shop()), target, topology=CALLS)
    assert report.target == target
    assert culprit(report) == (
        None if (metric, service) == ("cpu_cores", "web") else "db"
    )  # that one is flat


@pytest.mark.parametrize("target", [None, TARGET, DB_LATENCY, DB_CPU])
@pytest.mark.parametrize("faulty", [(), ("db",)])
def test_a_service_that_vanishes(target, faulty):
    frame = shop(faulty)
    frame.loc[END - 15 * 6 :, of(frame, '"db"')] = np.nan
    report = ask(frame, target, topology=CALLS)
    if target == TARGET and not faulty:  # web has felt nothing
        evidence = [other.evidence for other in report.unrelated]
        assert report.target_change == "none"
    else:
        evidence = report.causes[0].evidence
    assert ("db", "vanished") in {(one.entity, one.movement) for one in evidence}


def test_a_monitoring_outage_blames_nobody():
    frame = shop(faulty=())
    frame.loc[ONSET:, frame.columns[:12]] = np.nan
    report = ask(frame)
    assert report.verdict == "insufficient_data"
    assert "monitoring" in report.notes[0]


def test_series_that_could_not_be_read_have_not_vanished():
    frame = shop(faulty=())
    frame.loc[ONSET:, of(frame, '"db"')] = np.nan
    gap = Gap(ONSET, END, "timed out")
    report = ask(frame, context=Context(gaps=(gap,)))
    assert (report.verdict, report.gaps) == ("insufficient_data", [gap])


def test_a_gap_after_the_question_does_not_matter():
    report = ask(shop(faulty=()), at=END - 300, context=Context(gaps=(Gap(END - 60, END, "timed out"),)))
    assert (report.verdict, report.gaps) == ("no_anomaly", [])


def test_a_past_incident_is_no_precedent():
    frame = shop()
    frame.iloc[40:100] = shop(rows=60, fault_rows=60, seed=1).to_numpy()
    context = Context(past_incidents=((frame.index[40], frame.index[99]),))
    report = ask(frame, TARGET, topology=CALLS, context=context)
    assert (culprit(report), report.onset.timestamp()) == ("db", ONSET)
    kept = quiet_history(frame, context).notna().any(axis=1)
    assert list(np.flatnonzero(~kept)) == [*range(40, 100), *range(160 - FAULT_ROWS, 160)]


@pytest.mark.parametrize(("service", "cause"), [("search", "search"), ("cart", "db")])
def test_the_scope_chooses_between_two_incidents(service, cause):
    report = ask(shop(("search", "db")), topology=CALLS, context={"scope": {"service": service}})
    assert culprit(report) == cause


def test_only_a_timely_change_to_the_cause_is_shown():
    timely = Change(ONSET - 30, "db", "rollout")
    others = Change(ONSET - 1500, "db", "rollout"), Change(ONSET - 30, "search", "rollout")
    report = ask(shop(), TARGET, topology=CALLS, context={"changes": [timely, *others]})
    assert culprit(report) == "db"
    assert [change for cause in report.causes for change in cause.changes] == [timely]


def test_a_change_alone_is_no_incident():
    context = Context(changes=(Change(ONSET, "db", "rollout"),))
    assert ask(shop(faulty=()), TARGET, context=context).verdict == "no_anomaly"


def test_two_independent_causes():
    first, second, *rest = ask(shop(("db", "search")), TARGET, topology=CALLS).causes
    assert {first.entity, second.entity} == {"db", "search"}
    assert second.independent
    assert not any(cause.independent for cause in rest)


def test_an_unrelated_anomaly_is_set_aside():
    report = ask(shop(("db", "mail")), TARGET, topology=CALLS)
    assert culprit(report) == "db"
    assert [other.evidence.entity for other in report.unrelated] == ["mail"]


def test_a_probe_that_shows_no_tie_is_not_blamed_for_what_it_sees():
    frame, probe = shop(), column("error_ratio", "probe")
    frame[probe] = np.where(frame.index >= ONSET, 0.3, 0.0)
    assert culprit(ask(frame, probe)) == "db"


def test_calls_in_a_circle():
    circular = [*CALLS, ("db", "web"), ("cart", "web"), ("db", "db")]
    assert culprit(ask(shop(), TARGET, topology=circular)) == "db"


def test_a_topology_of_other_names_is_pointed_out():
    assert "no entity matches 'basket'" in ask(shop(), TARGET, topology=[("web", "basket")]).notes[-1]


def test_a_victim_scraped_first_does_not_seem_to_lead():
    frame = shop()
    frame[of(frame, '"db"')] = frame[of(frame, '"db"')].shift(1)
    report = ask(frame, TARGET, topology=CALLS)
    assert culprit(report) == "db"
    shown = [*report.affected, *(evidence for cause in report.causes for evidence in cause.evidence)]
    assert min(evidence.onset for evidence in shown) == report.onset


def test_a_given_graph_is_used_even_if_some_of_its_series_are_gone():
    graph = rca_agent.discover(quiet_history(shop(rows=400)))
    report = ask(shop().drop(columns=of(shop(), '"search"')), TARGET, graph=graph)
    assert (culprit(report), report.graph.source) == ("db", "given")
    assert "learned" in {link.basis for link in report.causes[0].links}
    assert ask(shop(), TARGET, graph=graph, topology=CALLS, use_graph=False).graph.source == "none"


def test_forbidden_edges_are_on_no_path():
    def learned(**settings):
        report = ask(shop(rows=400), TARGET, settings=settings)
        return [link for cause in report.causes for link in cause.links if link.basis == "learned"]

    assert learned()
    assert not learned(forbidden=[{"cause": "*", "effect": "*"}])
    assert TARGET not in {link.effect for link in learned(forbidden=[{"cause": "*", "effect": TARGET}])}


def test_a_required_edge_ties_an_anomaly_to_the_alert():
    frame, mail = shop(("mail",), rows=400), column("latency_seconds", "mail")
    frame.loc[ONSET:, TARGET] *= 3
    report = ask(frame, TARGET, settings={"required": [{"cause": mail, "effect": TARGET}]})
    assert culprit(report) == "mail"
    assert report.causes[0].links[-1].basis == "known"
