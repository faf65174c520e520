"""The daemon's map takes the calls that traces show, and never waits for them."""

import threading

import pytest

from lab.standin import Reply
from tests.daemon.conftest import rig  # noqa: F401
from tests.traces.stores import Span, Tempo, Trace


@pytest.fixture
def daemon(rig):  # noqa: F811
    rig.work()
    return rig


def use(daemon, settings):
    daemon.service.reload(lambda: daemon.config().model_copy(update={"traces": settings}))


def tempo_with_calls(daemon):
    callee = Span("S3-service", "GET", 1, 5, [Span("vault", "GET", 2, 1)])
    return Tempo([Trace(daemon.clock.now - 60, Span("s0.shop", "GET", 0, 9, [callee]))])


def traced(daemon, after=0):
    daemon.clock.now += after
    daemon.service.read_traced_calls()
    found = daemon.client().get("/api/v1/dependencies").json()["dependencies"]
    return {
        (one["caller"], one["callee"], one["basis"]) for one in found if "seen in traces" in one["reasons"]
    }


CALLS = {("s0", "s3", "found"), ("s3", "vault", "found")}


def test_calls_reach_the_graph_page_and_the_analysis_under_the_entities_names(daemon, serve):
    daemon.service.learn()
    assert "vault" not in daemon.client().get("/graph?entity=s3").text
    use(daemon, serve(tempo_with_calls(daemon)))

    assert traced(daemon) == CALLS
    page = daemon.client().get("/graph?entity=s3").text
    assert "vault" in page
    assert "Seen in traces" in page
    assert daemon.service.history().context.traced_calls == (("s0", "s3"), ("s3", "vault"))


def test_calls_outlast_an_outage_which_is_reported_and_expire_after_a_day(daemon, serve):
    tempo, down = tempo_with_calls(daemon), threading.Event()
    use(
        daemon,
        serve(lambda request: Reply(500, b"broken") if down.is_set() else tempo(request), type="tempo"),
    )

    def problems():
        return [one for one in daemon.service.problems() if one.startswith("traces:")]

    assert traced(daemon) == CALLS
    down.set()
    assert (traced(daemon, after=1), problems()) == (CALLS, [])  # not yet asked again
    assert traced(daemon, after=10) == CALLS
    assert "the traces cannot be read" in problems()[0] and "500 broken" in problems()[0]
    down.clear()
    assert (traced(daemon, after=7200), problems()) == (CALLS, [])
    assert traced(daemon, after=86_400) == set()


def test_a_reload_without_the_store_forgets_its_calls_and_its_error(daemon, serve):
    use(daemon, serve(tempo_with_calls(daemon)))
    assert traced(daemon) == CALLS
    use(daemon, serve(lambda _: Reply(500), type="tempo"))
    assert (traced(daemon), len(daemon.service.problems())) == (set(), 1)
    use(daemon, None)
    assert (traced(daemon), daemon.service.problems()) == (set(), [])


def test_an_alert_is_answered_while_the_store_hangs(daemon, serve):
    asked, released = threading.Event(), threading.Event()

    def hang(_):
        asked.set()
        released.wait(120)
        return Reply(200, {})

    use(daemon, serve(hang, type="tempo", timeout=120))
    job = threading.Thread(target=daemon.service.read_traced_calls)
    job.start()
    try:
        assert asked.wait(60)
        daemon.clock.now += 300
        daemon.fault(ago=200)
        [id] = daemon.send({"labels": {"alertname": "HighLatency", "service": "s0"}})
        daemon.work()
        assert daemon.store.incident(id).report.causes[0].entity == "s1"
        assert job.is_alive()
    finally:
        released.set()
        job.join()
