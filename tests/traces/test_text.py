"""Names stay text in queries, and the values in spans stay out of results."""

import json
from urllib.parse import parse_qs, urlsplit

import msgspec
import pydantic
import pytest

from connectors.redaction.names import redact_operation
from connectors.redaction.policy import STRICT
from connectors.traces.comparison import compare_operations
from connectors.traces.names import NameIndex
from connectors.traces.operations import operation_of
from connectors.traces.settings import TraceSettings
from connectors.traces.spans import Span as ReadSpan
from rca_agent.report.details import Details
from rca_agent.report.redaction import redact_details
from tests.traces.stores import INCIDENT, QUIET, Span, Tempo, traffic


def slowing(service, name="GET", **options):
    return traffic(
        lambda _: Span(service, name, 0, 5, **options), lambda _: Span(service, name, 0, 90, **options), 6
    )


@pytest.mark.parametrize("name", ['a" || true || "', "a\\", "a&limit=1#b c", "café 🛒", "a\nb"])
def test_a_name_stays_text_in_a_query(store, serve, name):
    found = compare_operations(serve(store(slowing(name) + slowing("a"))), name, QUIET, INCIDENT)
    assert (found.traces_during, found.changes[0].service) == (6, name)


@pytest.mark.parametrize(
    ("statement", "database", "shown"),
    [
        (
            "SELECT v1 FROM orders WHERE name = 'O''Neil' AND pin = 1234",
            "",
            "SELECT v1 FROM orders WHERE name = ? AND pin = ?",
        ),
        ("select * from orders where id in (1, 2, 3)", "", "select * from orders where id in (?)"),
        (
            'INSERT INTO orders VALUES ("ann", "hunter2"), ("bo", 0xfe)',
            "mysql",
            "INSERT INTO orders VALUES (?)",
        ),
        (
            'SELECT "orders"."a" FROM "orders" WHERE "id" = $1',
            "postgresql",
            'SELECT "orders"."a" FROM "orders" WHERE "id" = ?',
        ),
        ("UPDATE orders SET a = 'it\\'s hunter2', b = 'x'", "mysql", "UPDATE orders SET a = ?"),
        ("UPDATE orders SET a = 'C:\\', b = 'hunter2'", "postgresql", "UPDATE orders SET a = ?"),
        ("UPDATE orders SET a = $x$ hunter2 $x$", "postgresql", "UPDATE orders SET a = ?"),
        (
            "/* user=ann */ SELECT a -- ann's\nFROM orders WHERE id = 'cut off hunt",
            "",
            "SELECT a FROM orders WHERE id = ?",
        ),
        ("CREATE USER a IDENTIFIED BY hunter2", "oracle", "CREATE USER a IDENTIFIED BY ?"),
        ("SET session:ann hunter2", "redis", "SET"),
        ('{"find": "users", "filter": {"name": "ann"}}', "mongodb", ""),
    ],
)
def test_a_statement_is_shown_without_its_values(statement, database, shown):
    span = ReadSpan("1", "", "cart", "query", 0, 1, statement=statement, database=database)
    assert redact_operation(operation_of(span).statement, STRICT) == shown


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("GET /v2/carts/81/items", "GET /v2/carts/{id}/items"),
        ("DELETE /users/ann@example.org", "DELETE /users/{id}"),
        ("GET /orders/123e4567-e89b-12d3-a456-426614174000?key=hunter2", "GET /orders/{id}"),
        ("SELECT * FROM orders WHERE a = 'hunter2'", "SELECT * FROM orders WHERE a = ?"),
        ("/oteldemo.v1.CartService/GetCart", "/oteldemo.v1.CartService/GetCart"),
        ("a\x1b[2Jb\u202e", "a[<*>"),
    ],
)
def test_a_name_is_shown_without_the_values_of_one_request(name, shown):
    assert redact_operation(operation_of(ReadSpan("1", "", "cart", name, 0, 1)).name, STRICT) == shown


def test_a_result_holds_no_secret_and_no_long_text(serve):
    name = "connect postgres://app:hunter2@db password=hunter2 " + "long " * 9000
    settings = serve(Tempo(slowing("cart", name, attributes={"http.url": "/?token=hunter2"})))
    with_user = TraceSettings(type="tempo", url=settings.url.replace("//", "//ann:hunter2@"))
    found = compare_operations(with_user, "cart", QUIET, INCIDENT)

    [found] = redact_details(Details(0, {}, QUIET, INCIDENT, traces=[found])).traces
    stored = msgspec.json.encode(found)
    assert found.changes[0].operation.startswith("connect postgres://<*>")
    assert b"hunter2" not in stored
    assert len(stored) < 1500


def test_a_link_opens_the_trace_in_grafana(serve):
    tempo = Tempo(slowing("cart"))
    settings = serve(tempo, ui_url="https://grafana.example/", datasource="t1", tenant="shop")
    example = compare_operations(settings, "cart", QUIET, INCIDENT).changes[0].examples[0]

    assert example.url.startswith("https://grafana.example/explore?")
    [pane] = json.loads(parse_qs(urlsplit(example.url).query)["panes"][0]).values()
    assert (pane["datasource"], pane["queries"][0]["query"]) == ("t1", example.id)
    assert {request.headers["X-Scope-OrgID"] for request in tempo.requests} == {"shop"}
    with pytest.raises(pydantic.ValidationError, match="need both ui_url and datasource"):
        serve(tempo, ui_url="https://grafana.example")


@pytest.mark.parametrize(
    ("wanted", "names", "closest"),
    [
        ("cart", ["cart", "cartservice"], ["cart"]),
        ("cart", ["CartService", "card", "carts"], ["CartService"]),
        ("cart", ["cart.shop", "cart-db"], ["cart.shop"]),
        ("shop/cart", ["cart", "cart.shop", "cart.test"], ["cart.shop"]),
        ("shop/cart", ["cart.test"], []),
        ("db.shop.svc.cluster.local", ["shop/db", "test/db"], ["shop/db"]),
        ("cart", ["eu/shop/cart", "us/shop/cart"], ["eu/shop/cart", "us/shop/cart"]),
        ("api.stripe.com", ["api"], []),
    ],
)
def test_names_are_matched_in_spite_of_spelling_but_not_guessed(wanted, names, closest):
    assert NameIndex(names).closest(wanted) == closest


@pytest.mark.parametrize(
    ("name", "about", "shown"),
    [
        ("GET", {"peer": "stock"}, "GET to stock"),
        ("GET", {"peer": "10.0.0.7"}, "GET"),
        ("GET /carts", {"peer": "stock"}, "GET /carts"),
        ("HSET ann code hunter", {"statement": "HSET ann code hunter"}, "HSET"),
    ],
)
def test_a_name_says_whom_it_calls_and_repeats_no_statement(name, about, shown):
    assert operation_of(ReadSpan("1", "", "cart", name, 0, 1, "client", **about)).name == shown
