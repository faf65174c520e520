"""Which operation is named, and that none is named when none changed."""

from dataclasses import replace
from itertools import count

import pytest

from connectors.traces import comparison
from connectors.traces.comparison import compare_operations
from tests.traces.stores import INCIDENT, QUIET, Jaeger2, Span, traffic


def checkout(query_ms=20, failing=0.0):
    """web calls cart, which spends 10 ms itself and asks its database."""

    def make(chance):
        ms, failed = query_ms * chance.uniform(0.8, 1.2), chance.random() < failing
        attributes = {
            "db.statement": f"SELECT * FROM items WHERE owner = 'u{chance.randrange(999)}'",
            "server.address": "orders-db.shop.svc.cluster.local",
        }
        query = Span("cart", "SELECT items", 6, ms, kind="client", failed=failed, attributes=attributes)
        cart = Span("cart", f"GET /carts/{chance.randrange(999)}", 1, ms + 10, [query], failed=failed)
        return Span("web", "GET /", 0, ms + 12, [cart], failed=failed)

    return make


def named(found):
    return [(change.operation, change.kind) for change in found.changes]


def test_a_slow_query_is_named_with_its_statement_and_its_slowest_traces(store, serve):
    traces = traffic(checkout(), checkout(query_ms=400))
    found = compare_operations(serve(store(traces)), "shop/Cart", QUIET, INCIDENT)

    assert (found.service, found.traces_before, found.traces_during, found.note) == ("cart", 40, 40, "")
    [change] = found.changes
    assert (change.operation, change.statement) == ("SELECT items", "SELECT * FROM items WHERE owner = ?")
    assert (change.before, change.during) == pytest.approx((0.02, 0.4), rel=0.05)
    assert (
        change.summary
        == f"SELECT items in cart takes {change.during * 1000:.0f} ms of each request, up from 20 ms"
    )
    slowest = sorted(traces, key=lambda trace: -trace.root.ms)[:3]
    assert [one.id for one in change.examples] == [trace.id.hex() for trace in slowest]
    assert all(one.url.endswith(one.id) for one in change.examples)


def test_a_failure_is_put_down_to_the_span_where_it_began(store, serve):
    traces = traffic(checkout(), checkout(failing=0.5))
    found = compare_operations(serve(store(traces)), "cart", QUIET, INCIDENT)

    assert named(found) == [("SELECT items", "errors")]
    failed = {trace.id.hex() for trace in traces if trace.root.failed}
    assert (found.changes[0].before, found.changes[0].during) == (0, len(failed) / 40)
    assert {one.id for one in found.changes[0].examples} < failed


def test_status_500_is_a_failure_and_404_is_not(compare):
    def answering(status):
        return lambda _: Span("cart", "GET", 0, 9, attributes={"http.response.status_code": status})

    assert named(compare(answering(200), answering(503))) == [("GET", "errors")]
    assert named(compare(answering(200), answering(404))) == []


def test_noise_and_usual_failures_name_nothing(compare):
    def usual(chance):
        return checkout(query_ms=20 * chance.lognormvariate(0, 1), failing=0.2)(chance)

    found = [compare(usual, usual, seed=seed) for seed in range(10)]
    assert [(one.changes, one.note) for one in found] == [((), "")] * 10


def test_children_that_overlap_count_once(compare):
    def fanning_out(own_ms):
        calls = [("a", 0, 100), ("b", 20, 100), ("c", 30, 10)]
        return lambda _: Span(
            "cart", "GET", 0, 120 + own_ms, [Span("cart", *one, kind="client") for one in calls]
        )

    [change] = compare(fanning_out(5), fanning_out(80)).changes
    assert (change.operation, change.before, change.during) == ("GET", *map(approx, (0.005, 0.08)))


def approx(seconds):
    return pytest.approx(seconds, abs=1e-5)


def test_calls_side_by_side_weigh_less_than_one_that_delays_the_request_more(compare):
    def request(each_ms, lock_ms):
        def make(_):
            prices = [Span("prices", "price", 0, each_ms) for _ in range(10)]
            return Span(
                "cart", "GET", 0, each_ms + lock_ms, [*prices, Span("cart", "lock", each_ms, lock_ms)]
            )

        return make

    changes = compare(request(10, 10), request(40, 110)).changes
    assert [(one.operation, one.during) for one in changes] == [
        ("lock", approx(0.11)),
        ("price", approx(0.04)),
    ]


def test_a_query_that_now_runs_once_for_each_item_is_said_to(compare):
    def looping(times):
        return lambda _: Span(
            "cart", "GET", 0, 5 * times, [Span("db", "item", 5 * n, 5) for n in range(times)]
        )

    assert compare(looping(1), looping(30)).changes[0].summary == (
        "item in db takes 150 ms of each request, up from 5 ms, and runs 30 times a request instead of 1"
    )


def test_a_new_operation_is_said_to_be_new(compare):
    found = compare(
        lambda _: Span("cart", "GET", 0, 5),
        lambda _: Span("cart", "GET", 0, 1505, [Span("fraud", "check", 0, 1500)]),
    )
    assert [one.summary for one in found.changes] == [
        "check in fraud takes 1.5 s of each request, and was in no trace before"
    ]


def test_a_slow_twentieth_of_the_requests_is_found(compare):
    numbers = count()
    found = compare(
        checkout(), lambda chance: checkout(2000 if next(numbers) % 20 == 0 else 20)(chance), count=200
    )
    assert named(found) == [("SELECT items", "latency")]


def test_one_stuck_request_in_the_quiet_time_hides_nothing(compare):
    numbers = count()
    found = compare(lambda chance: checkout(30_000 if next(numbers) == 7 else 20)(chance), checkout(100))
    assert named(found) == [("SELECT items", "latency")]


def test_a_callee_whose_clock_is_off_is_named_and_its_caller_is_not(compare):
    def skewed(ms):
        def make(_):
            call = Span("cart", "call", 1, ms + 2, [Span("prices", "price", 3000, ms)], kind="client")
            return Span("cart", "GET", 0, ms + 4, [call])

        return make

    assert named(compare(skewed(20), skewed(500))) == [("price", "latency")]


def test_both_ends_of_a_call_may_share_an_id_as_in_zipkin(compare):
    def shared(ms):
        def make(_):
            server = Span("prices", "price", 1, ms)
            return Span(
                "cart",
                "GET",
                0,
                ms + 2,
                [replace(server, service="cart", name="call", kind="client"), server],
            )

        return make

    assert named(compare(shared(20), shared(500))) == [("price", "latency")]


def test_a_slow_consumer_is_not_blamed_on_its_producer(compare):
    def queued(ms):
        def make(_):
            send = Span(
                "cart", "send", 1, 1, [Span("mail", "process", 2, ms, kind="consumer")], kind="producer"
            )
            return Span("cart", "GET", 0, 5, [send])

        return make

    assert named(compare(queued(20), queued(900))) == []
    assert named(compare(queued(20), queued(900), "mail")) == [("process", "latency")]


def test_a_slow_caller_changes_nothing_for_its_callee(compare):
    found = compare(checkout(), lambda chance: replace(checkout()(chance), ms=900))
    assert (found.changes, found.note) == ((), "")


def test_a_namesake_in_another_namespace_is_left_out(compare):
    def either(staging_ms):
        def make(chance):
            namespace, ms = chance.choice([("prod", 20), ("staging", staging_ms)])
            return Span("cart", "GET", 0, ms, resource={"k8s.namespace.name": namespace})

        return make

    assert named(compare(either(20), either(500), "prod/cart")) == []
    assert named(compare(either(20), either(500), "staging/cart")) == [("GET", "latency")]


def test_a_database_is_found_in_the_traces_of_its_callers(compare):
    found = compare(checkout(), checkout(400), "orders-db", callers=["cart"])
    assert (found.service, named(found)) == (None, [("SELECT items", "latency")])


def test_what_is_missing_is_said(store, serve):
    traces = traffic(checkout(), checkout(400))

    def note(traces, entity, **settings):
        return compare_operations(serve(store(traces), **settings), entity, QUIET, INCIDENT).note

    assert note([], "cart").startswith("The traces have no service cart.")
    assert note(traces, "basket").startswith("The traces have no service basket.")
    assert note(traces, "shop/basket", names={"basket": "cart"}) == ""
    assert "0 from the quiet time and 40 from the incident" in note(traces[40:], "cart")
    twins = traffic(lambda _: Span("cart.eu", "GET", 0, 1), lambda _: Span("cart.us", "GET", 0, 1), 1)
    assert "'cart.eu' and 'cart.us' in the traces fit cart equally" in note(twins, "cart")


def test_the_sample_is_bounded_and_spread_over_the_incident(store, serve):
    traces = traffic(checkout(), checkout(400), 100)
    for trace in traces[175:]:  # the last quarter has recovered
        trace.root = traces[0].root
    found = compare_operations(serve(store(traces), max_traces=20), "cart", QUIET, INCIDENT)
    assert (found.traces_before, found.traces_during, named(found)) == (20, 20, [("SELECT items", "latency")])


def test_traces_whose_spans_are_still_arriving_are_left_out(serve, monkeypatch):
    traces = traffic(checkout(), checkout(), 1200)
    for trace in traces:
        if trace.start > INCIDENT[1] - 5:
            trace.root.children[0].children = []
    monkeypatch.setattr(comparison.time, "time", lambda: INCIDENT[1])
    assert named(compare_operations(serve(Jaeger2(traces)), "cart", QUIET, INCIDENT)) == []
