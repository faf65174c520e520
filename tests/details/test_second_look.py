"""The second look, on a real Prometheus."""

import json
from dataclasses import replace
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest

from benchmarks.daemon_rig import alert
from connectors.context import SeriesInfo
from connectors.errors import SourceError
from connectors.leads import Candidate, Lead, SearchRequest
from connectors.prometheus.search import scan
from connectors.prometheus.search.metric_types import may_be_evidence, type_of
from connectors.prometheus.settings import PrometheusSettings
from connectors.protocol import Batch
from connectors.sources import connect
from lab import servers, standin
from lab.process import wait_for
from rca_agent import analyze
from rca_agent.cli.live import Live
from rca_agent.config import Config
from rca_agent.daemon.alerts.webhook import parse_webhook
from rca_agent.daemon.follow_up.cases.inputs import restore_inputs
from rca_agent.daemon.service import Service
from rca_agent.daemon.window.overlay import no_samples
from rca_agent.details.second_look.leads import MAX_LEADS, Leads
from rca_agent.details.second_look.screening import moved
from rca_agent.details.second_look.selection import select_leads
from rca_agent.report.detail_words import missing
from rca_agent.report.model import blamed
from rca_agent.window.series import describe
from tests.details.histories import END, ONSET, STEP, TODAY, History, stepped
from tests.stores.stand_ins import Amazon, Azure, Google, in_front_of

ONE = np.ones(len(TODAY))
VAULT = {"job": "vault", "instance": "vault:9000"}


def exact(history, name, values):
    history[name] = [(int(at), value) for at, value in zip(TODAY, values, strict=True) if value == value]


@pytest.fixture(scope="module")
def history():
    """`web` is slow because of `vault`, of which no profile reads more than `up`."""
    history = History()
    history.requests(10, stepped(0.04, 0.8), job="web", instance="web:80")
    for job in ("web:80", "vault:9000"):
        exact(history, f'up{{job="{job.partition(":")[0]}",instance="{job}"}}', ONE)
    history.counter("vault_lock_failures", stepped(0.2, 30), **VAULT)
    history.counter("vault_replies", 20 * ONE, code="200", **VAULT)
    history.counter("vault_replies", stepped(None, 9), code="503", **VAULT)
    history.counter(
        "vault_denied",
        stepped(0.1, 9) * np.resize([1, 1.5], len(TODAY)),
        account="k7Qz-ann@example.com",
        **VAULT,
    )
    history.counter("vault_denied", ONE, account="$admin\\", **VAULT)
    history.gauge("vault_workers", stepped(8, 0), **VAULT)
    history.gauge("vault_slowlog_last_id", stepped(3, 90), **VAULT)
    history.gauge("kube_deployment_metadata_generation", stepped(1, 5), deployment="vault", job="kube-state")
    history.gauge("vault_shelves", 100 * ONE, **VAULT)
    history.gauge("vault_earlier", np.where(TODAY >= END - 1200, 50, 5), **VAULT)
    history.gauge("vault_connections_limit", stepped(100, 10), **VAULT)
    exact(history, 'vault_last_sync{job="vault",instance="vault:9000"}', np.minimum(TODAY, ONSET))
    exact(history, 'vault_running{job="vault",instance="vault:9000"}', (TODAY - ONSET) % 10_000)
    return history


@pytest.fixture(scope="module")
def server(start, history):
    return start(servers.prometheus, history=history)


def configured(server, folder, **more):
    return Config(
        sources=[{"url": server.url}],
        topology={"calls": {"web": ["vault"]}},
        daemon={"data_dir": folder, "window": "30m", "step": "15s"},
        **more,
    )


@pytest.fixture
def daemon(server, tmp_path):
    services = []

    def started(**more):
        services.append(Service(configured(server, tmp_path, **more), clock=lambda: END + 10))
        return services[-1]

    yield started
    for service in services:
        service.close()


def respond(service):
    while service.respond():
        pass
    return service.store.incident("1").report


def fire(service):
    rule = " / ".join(f"rate(http_request_duration_seconds_{part}[45s])" for part in ("sum", "count"))
    source = {"generatorURL": f"/graph?{urlencode({'g0.expr': f'{rule} > 0.5'})}"}
    body = json.dumps({"alerts": [alert(ONSET + 60, None, "Slow", job="web") | source]})
    service.receive(parse_webhook(body.encode(), service.clock()))
    return respond(service)


def revised(service):
    first = fire(service)
    service.add_details()
    return first, respond(service)


def messages(service):
    with service.store.database.read() as db:
        rows = db.execute("SELECT incident_state FROM notification_outbox WHERE incident_state NOTNULL")
        return [json.loads(row[0])["cause"] for row in rows]


@pytest.fixture
def hook():
    with standin.serve(lambda _: standin.Reply()) as url:
        yield {"webhook": {"url": url}}


def test_the_answer_is_revised_with_what_moved_and_told_once_more(daemon, hook):
    service = daemon(notifications=hook)
    first, second = revised(service)
    assert (blamed(first), blamed(second)) == ("web", "vault")
    assert sorted(service.investigation.leads.names) == [
        'vault_denied_per_second{service="vault"}',
        'vault_lock_failures_per_second{service="vault"}',
        'vault_replies_5xx_per_second{service="vault"}',
        'vault_workers{service="vault"}',
    ]
    assert "example.com" not in repr(second)
    service.add_details()
    assert blamed(respond(service)) == "vault"
    assert len(messages(service)) == 2


def test_an_answer_that_stays_is_not_told_again(daemon, server, hook):
    service = daemon(notifications=hook)
    known = {"vault_errors_per_second": "rate(vault_lock_failures[1m])"}
    sources = [PrometheusSettings(url=server.url, queries=known)]
    service.reload(lambda: service.config.model_copy(update={"sources": sources}))
    first, second = revised(service)
    assert blamed(first) == blamed(second) == "vault"
    assert len(second.top_cause.evidence) > len(first.top_cause.evidence)
    assert len(messages(service)) == 1


def test_the_details_say_that_a_look_failed_until_one_succeeds(daemon, monkeypatch):
    def refuse(*_):
        raise SourceError("the server is busy.")

    service = daemon()
    with monkeypatch.context() as patched:
        patched.setattr(scan.Scan, "read", refuse)
        _, second = revised(service)
    assert missing(second) == ["Could not read the suspects' other series: the server is busy."]
    assert blamed(second) == "web"
    service.store.details.revise_incident(service.store.details.read_request(1))
    monkeypatch.setattr("rca_agent.daemon.follow_up.details._MIN_PAUSE", 0)
    respond(service)
    service.add_details()
    assert blamed(third := respond(service)) == "vault" and not missing(third)


def test_the_details_say_how_many_series_were_left_out(daemon, monkeypatch):
    monkeypatch.setattr(scan, "MAX_SERIES", 2)
    service = daemon(details={"parts": False, "look_back": False})
    live = Live.read(service.config, service.config.topology.declared, 'latency_seconds{service="web"}', END)
    found = live.ask_in(live.window)
    for report in (revised(service)[1], live.answer_with_details(found.batch, found.name, wait=True)):
        [sentence] = missing(report)
        assert report.details.unsearched and f"left out {report.details.unsearched} series" in sentence


def test_one_of_two_servers_fails_and_is_named(server):
    with standin.serve(lambda _: standin.Reply(status=400)) as url:
        sources = connect([PrometheusSettings(url=each) for each in (server.url, url)])
        sources.fetch(END - 1800, END, STEP)
        found = sources.search(SearchRequest([["vault"]], END - 1800, END, STEP))
    assert found.candidates and url in found.failure


def test_it_can_be_switched_off(daemon):
    first, second = revised(daemon(details={"second_look": False}))
    assert blamed(first) == blamed(second) == "web"


def test_a_saved_case_gives_the_same_answer_without_the_daemons_memory(daemon):
    service = daemon()
    _, second = revised(service)
    case = restore_inputs(service.store.inputs("1"), no_samples(), connect(service.config.sources))
    again = analyze(case.batch.frame, case.target, case.at, context=case.batch.context)
    assert again.causes == second.causes


def test_a_question_and_the_command_line_get_it_too(daemon):
    service, target = daemon(), 'latency_seconds{service="web"}'
    asked = service.ask(target)
    assert blamed(service.store.analyses.get(asked)) == "web"
    service.add_details()
    assert blamed(service.store.analyses.get(asked)) == "vault"
    live = Live.read(service.config, service.config.topology.declared, target, END)
    found = live.ask_in(live.window)
    answers = [live.answer_with_details(found.batch, found.name, wait) for wait in (False, True)]
    assert list(map(blamed, answers)) == ["web", "vault"]


def searched(server, **settings):
    sources = connect([PrometheusSettings(url=server.url, **settings)])
    window = sources.fetch(END - 1800, END, STEP)
    return sources, window, sources.search(SearchRequest([["vault"]], END - 1800, END, STEP))


def test_every_query_gives_the_values_that_were_screened_and_clocks_have_none(server):
    sources, _, found = searched(server)
    read = sources.read_leads([one.lead for one in found.candidates], END - 1800, END, STEP).frame
    assert not read.filter(regex="last_sync|running").size
    for one in found.candidates:
        assert read[one.lead.name].iloc[1:].to_numpy() == pytest.approx(one.values[1:]), one.lead.name


def test_objects_ids_and_clocks_are_no_evidence():
    idle = (
        "kube_deployment_status_condition redis_slowlog_last_id k8s.deployment.generation "
        "haproxy_server_last_session_seconds redis_rdb_changes_since_last_save"
    )
    telling = "kubelet_evictions backup_last_duration_seconds sync_last_success queue_oldest_age_seconds grid"
    assert [name for name in f"{idle} {telling}".split() if may_be_evidence(name, ())] == telling.split()


def test_the_count_of_a_summary_is_not_named_like_a_time(start):
    history = History()
    exact(history, 'up{job="vault",instance="vault:9000"}', ONE)
    for family in ("vault_latency_percentiles_usec", "vault_gc_duration_seconds"):
        history.counter(f"{family}_sum", 500 * ONE, **VAULT)
        history.counter(f"{family}_count", 5 * ONE, **VAULT)
    found = searched(start(servers.prometheus, history=history), exclude=["vault_*/*"])[2]
    assert {one.metric: one.kind for one in describe(one.lead.name for one in found.candidates)} == {
        "vault_latency_percentiles_usec_mean": "latency",
        "vault_calls_per_second": "traffic",
        "vault_gc_duration_seconds_mean": "latency",
        "vault_gc_calls_per_second": "memory",
    }


def test_a_metric_that_is_excluded_by_name_is_not_searched(server):
    def metrics(*exclude):
        return {one.metric for one in searched(server, exclude=list(exclude))[2].candidates}

    assert metrics() - metrics("vault_work*") == {"vault_workers"}
    assert not metrics("*")
    assert not may_be_evidence("pay_seconds_sum", ["pay_seconds_count"])


def test_a_window_too_short_for_a_step_gets_no_leads(server):
    sources, window, found = searched(server)
    leads = Leads(sources)
    leads.add([found.candidates[0].lead], END, END)
    for rows in (window.frame.iloc[:0], window.frame.iloc[-1:]):
        assert leads.added_to(short := replace(window, frame=rows)) is short


def test_a_first_answer_does_not_wait_for_leads_and_none_is_there_in_part(server):
    sources, window, found = searched(server)
    leads, early = Leads(sources), replace(window, frame=window.frame.iloc[:-5])
    leads.add([one.lead for one in found.candidates], ONSET, END)
    leads.refresh(early)
    assert set(leads.names) < set(leads.added_to(early, wait=False).frame)
    assert leads.added_to(window, wait=False) is window
    leads.refresh(window)
    assert leads.added_to(window, wait=False).frame['vault_workers{service="vault"}'].notna().all()


def test_a_failure_to_read_leads_again_is_logged_once_and_shown(daemon, monkeypatch, caplog):
    def fail(*_):
        raise SourceError("Prometheus is unreachable.")

    service = daemon()
    report = revised(service)[1]
    work = service.investigation
    with monkeypatch.context() as patch:
        patch.setattr(type(work.sources), "read_leads", fail)
        for _ in range(2):
            work.leads.refresh(replace(work.window.batch, frame=work.window.batch.frame.iloc[::2]))
        assert caplog.text.count("left out, because Prometheus is unreachable.") == 1
        assert work.look_again(report).failure == "Prometheus is unreachable."
    work.leads.refresh(work.window.batch)
    assert not work.look_again(report).failure


def test_leads_count_only_for_the_fault_for_which_they_were_chosen(server):
    sources, window, found = searched(server)
    leads, chosen = Leads(sources), [found.candidates[0].lead]
    assert [leads.add(chosen, onset, END) for onset in (END - 900, END - 890, ONSET)] == [True, False, True]
    assert chosen[0].name in leads.added_to(window, since=ONSET - 60).frame
    assert leads.added_to(window, since=ONSET + 60) is window


@pytest.mark.parametrize("store", [Google(), Azure(), Amazon()], ids=lambda store: type(store).__name__)
def test_a_managed_store_gives_the_same_leads(server, store):
    expected = searched(server)[2].candidates
    with in_front_of(server, store) as front:
        sources, _, found = searched(front, **store.settings)
        read = sources.read_leads([one.lead for one in found.candidates], ONSET, END, STEP).frame
    assert list(read) == [one.lead.name for one in expected] and read.notna().all(axis=None)


def test_victoria_metrics_gives_the_same_leads(start, history, server):
    servers.import_history(victoria := start(servers.victoria_metrics), history)
    expected = [one.name for one in telling(searched(server)[2].candidates, TODAY, ONSET, [])]
    sources, _, found = searched(victoria)
    leads = telling(found.candidates, TODAY, ONSET, [])
    assert sorted(one.name for one in leads) == sorted(expected)
    assert sources.read_leads(leads, ONSET, END, STEP).frame.notna().all(axis=None)


def test_leads_are_bounded_and_leave_with_their_move(server):
    sources, window, found = searched(server)
    leads = Leads(sources)
    leads.add(
        [replace(found.candidates[0].lead, name=f"old_{at}") for at in range(2 * MAX_LEADS)],
        ONSET - 3600,
        END - 3600,
    )
    leads.add([found.candidates[0].lead], ONSET, END)
    assert len(leads.names) == MAX_LEADS
    leads.refresh(window)
    assert leads.names == [found.candidates[0].lead.name]


def test_the_metadata_tells_a_counter_from_a_gauge_that_only_rises(start):
    scrapes = iter(range(1000, 10**6, 7))

    def metrics(_):
        value = next(scrapes)
        text = f"# TYPE shelved gauge\nshelved {value}\n# TYPE sold counter\nsold {value}\n"
        return standin.Reply(body=text.encode())

    with standin.serve(metrics) as url:
        live = start(servers.prometheus, scrape={"shop": url.removeprefix("http://")})
        client = scan.Client(PrometheusSettings(url=live.url))
        stated = wait_for(client.metric_types, "a scrape")
    rising, flat = np.array([7.0 * np.arange(len(TODAY))]), np.array([ONE])
    assert [type_of("shelved", rising, TODAY, known) for known in (stated, {})] == ["gauge", "counter"]
    assert [type_of("sold", flat, TODAY, known) for known in (stated, {})] == ["counter", "gauge"]


@pytest.mark.parametrize("unborn", [0, 0.3, 0.7])
def test_an_untyped_counter_is_told_however_young_it_is(unborn):
    rows = np.arange(len(TODAY), dtype=float)
    born = np.where(rows >= unborn * len(rows), 1, np.nan)
    lately = np.maximum(rows - 0.95 * len(rows), 0)
    types = [type_of("octets", np.array([born * one]), TODAY, {}) for one in (7 * rows, 7 * lately)]
    assert types == ["counter", "gauge"]


def telling(candidates, times, onset, past, window=None):
    return select_leads(moved(candidates, times, onset, past), times, window or no_samples())


def noise(count, seed=0):
    """White noise with heavy tails, random walks and rare events."""
    random, shape = np.random.default_rng(seed), (count // 3, len(TODAY))
    each = [
        (1 + random.laplace(size=shape), 0),
        (50 + random.normal(size=shape).cumsum(axis=1), 0),
        (random.poisson(0.02, shape) / STEP, 1 / STEP),
    ]
    return [
        candidate(f"m{at}_{row}", one, grain)
        for at, (rows, grain) in enumerate(each)
        for row, one in enumerate(rows)
    ]


def candidate(name, values, grain=0, entity=None):
    return Candidate(Lead(name, SeriesInfo(entity or name), 0, "", ""), name, values, grain)


def test_more_series_raise_the_bar_and_bring_no_false_lead():
    slight, plain = candidate("slight", stepped(1, 2)), candidate("plain", stepped(1, 4))
    kept = [telling([slight, plain, *noise(count)], TODAY, ONSET, []) for count in (30, 30_000)]
    assert [[lead.name for lead in leads] for leads in kept] == [["plain", "slight"], ["plain"]]


def test_one_quantity_under_two_names_is_one_lead():
    wavy = stepped(1, 9) * np.resize([1, 1.1, 0.9], len(TODAY))
    named = {"parcels": wavy, "parcels_weight": 250 * wavy, "crates": stepped(1, 9)}
    own = [candidate(f'{name}{{service="depot"}}', values, entity="depot") for name, values in named.items()]
    assert len(telling(own, TODAY, ONSET, [])) == 2


def test_a_counter_that_follows_the_requests_of_any_service_is_no_lead():
    names = "spans_saved_per_second", "lookup_misses_per_second"
    own = [candidate(f'{name}{{service="depot"}}', stepped(1, 9), entity="depot") for name in names]
    window = Batch(pd.DataFrame({'requests_per_second{service="web"}': stepped(5, 50)}, TODAY))
    own[0] = replace(own[0], values=own[0].values * np.resize([1, 1.1], len(TODAY)))
    assert len(telling(own, TODAY, ONSET, [])) == 2
    assert [lead.name for lead in telling(own, TODAY, ONSET, [], window)] == [own[1].lead.name]


def test_what_the_window_shows_already_is_no_lead():
    backlog = np.clip(TODAY - ONSET, 0, None).astype(float)
    own = [
        candidate(f'{name}{{service="broker"}}', backlog**power, entity="broker")
        for name, power in (("messages_in_memory_queue", 1.1), ("unacked_messages", 0.8), ("errors", 1))
    ]
    window = Batch(pd.DataFrame({'backlog{client="broker",server="worker"}': backlog}, TODAY))
    assert [len(telling(own, TODAY, ONSET, [], known)) for known in (None, window)] == [3, 1]


def test_an_earlier_incident_does_not_make_a_move_usual():
    earlier = END - 1200, END - 900
    twice = [candidate("twice", np.where((earlier[0] <= TODAY) & (earlier[1] >= TODAY), 9, stepped(1, 9)))]
    assert [len(telling(twice, TODAY, ONSET, past)) for past in ([], [earlier])] == [0, 1]


def test_a_suspect_with_50_000_series_stays_within_the_bounds(start):
    history, rows = History(), TODAY.tolist()
    exact(history, 'up{job="vault",instance="vault:9000"}', ONE)
    for metric, size in [
        *((f"wide_{at}", 5000) for at in range(6)),
        *((f"narrow_{at}", 400) for at in range(50)),
    ]:
        for key in range(size):
            moves = metric == "wide_3"
            name = f'{metric}{{job="vault",instance="vault:9000",key="{key}"}}'
            history[name] = [(at, 9 if moves and at >= ONSET else 1) for at in rows[:: 1 if moves else 15]]
    history.gauge("vault_workers", stepped(8, 0), **VAULT)
    sources, _, found = searched(start(servers.prometheus, history=history))
    session = sources._servers[0]._searcher.client.session
    assert found.series + found.left_out == 50_001 and found.left_out
    assert found.series - 30_000 <= scan.MAX_SERIES
    assert session.received_bytes < scan.MAX_BYTES and session.requests < 20
    kept = telling(found.candidates, TODAY, ONSET, [])
    assert {lead.name for lead in kept} == {'wide_3{service="vault"}', 'vault_workers{service="vault"}'}
