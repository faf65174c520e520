"""The calls that traces show, in the names of the entities."""

import pytest

from connectors.errors import SourceError
from connectors.traces.calls import between_entities, read_calls
from lab.standin import Reply
from tests.traces.stores import START, Jaeger2, Span, Trace

NOW = START + 60


def calls_of(settings, entities=()):
    return set(between_entities(read_calls(settings, NOW), entities, settings))


def call(caller, *callees):
    return Trace(START, Span(caller, "GET", 0, 9, [Span(callee, "GET", 1, 1) for callee in callees]))


def shop():
    def client(peer, *children):
        return Span(
            "CartService", "call", 1, 1, list(children), "client", attributes={"server.address": peer}
        )

    send = Span("CartService", "send", 1, 1, [Span("mail", "process", 2, 1, kind="consumer")], "producer")
    calls = [
        client("db.shop.svc"),
        client("api.example.org"),
        client("proxy", Span("tax", "GET", 1, 1)),
        send,
    ]
    return Trace(START, Span("web.shop", "GET", 0, 9, [Span("CartService", "GET", 1, 7, calls)]))


def test_calls_are_read_from_traces_where_the_store_lists_none(store, serve):
    entities = ["web", "cart", "db", "mail", "proxy"]
    assert calls_of(serve(store([shop()])), entities) == {
        ("web", "cart"),
        ("cart", "db"),
        ("cart", "tax"),
    }
    assert calls_of(serve(store([])), entities) == set()


def test_namespaces_and_stated_names(serve):
    traces = [call("web", "cart.prod", "cart.test"), call("web", "php", "db")]
    settings = serve(Jaeger2(traces), names={"shop": "php"})

    def callees(*entities):
        return {callee for _, callee in calls_of(settings, entities)}

    assert callees("prod/cart", "test/cart", "prod/db", "test/db") == {"prod/cart", "test/cart", "shop", "db"}
    assert callees("cart") == {"cart.prod", "cart.test", "shop", "db"}


def listing(reply, traces=()):
    jaeger = Jaeger2(traces)
    return lambda request: reply if request.path == "/api/dependencies" else jaeger(request)


def test_jaegers_own_list_is_added_and_may_be_missing(serve):
    links = Reply(200, {"data": [{"parent": "cron", "child": "db"}, {"parent": "db", "child": "db"}]})
    for reply, listed in ((links, {("cron", "db")}), (Reply(404), set()), (Reply(500, b"no table"), set())):
        settings = serve(listing(reply, [call("web", "db")]), type="jaeger")
        assert calls_of(settings) == {("web", "db"), *listed}


def test_too_many_calls_are_refused(serve):
    links = Reply(200, {"data": [{"parent": "web", "child": f"job-{number}"} for number in range(20_001)]})
    with pytest.raises(SourceError, match="more than 20,000 calls"):
        calls_of(serve(listing(links), type="jaeger"))


def test_one_run_reads_a_bounded_number_of_traces(serve):
    jaeger = Jaeger2([call(f"web{number}", f"db{number}") for number in range(50)])
    assert 2 <= len(calls_of(serve(jaeger, max_traces=20))) <= 4
    assert sum(request.path == "/api/v3/traces" for request in jaeger.requests) == 4
