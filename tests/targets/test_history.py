"""Targets that the history at hand can answer."""

import pandas as pd
import pytest

from connectors.context import Context, Gap
from connectors.errors import InputError, SourceError
from connectors.protocol import Batch
from rca_agent.targets import AmbiguousTarget, resolve, search

CHECKOUT = 'latency_seconds{namespace="shop",service="checkout"}'
ERRORS = 'error_ratio{namespace="shop",service="frontend"}'
POD = 'latency_seconds{namespace="shop",pod="checkout-%d",service="checkout"}'
NAMES = [
    POD % 0,
    POD % 1,
    ERRORS,
    'error_ratio{namespace="shop",service="frontend-proxy"}',
    'error_ratio{client="frontend",server="checkout"}',
    'error_ratio{client="edge",server="frontend"}',
    'cpu_cores{namespace="shop",service="db"}',
    'cpu_cores{namespace="blog",service="db"}',
    'cpu_ratio{node="n1"}',
    'cpu_ratio{node="n10"}',
]
BATCH = Batch(pd.DataFrame(1.0, [0.0, 15.0], NAMES))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (POD % 1, POD % 1),
        ('latency_seconds{pod="checkout-1"}', POD % 1),
        ('latency_seconds{ service="checkout" }', CHECKOUT),
        (CHECKOUT, CHECKOUT),
        ("frontend errors", ERRORS),
        ("chekout latency", CHECKOUT),
        ("shop/checkout latency", CHECKOUT),
        ("Checkout slow", CHECKOUT),
        ("n1 cpu", 'cpu_ratio{node="n1"}'),
        (" ", None),
    ],
)
def test_a_series(text, name):
    target = resolve(text, BATCH)

    assert target.name == name == resolve(target.text, BATCH).name


SIGNALS = """latency_seconds latency_p95_seconds error_ratio requests_per_second requests_in_flight cpu_cores
    cpu_throttled_ratio memory_bytes queue_length disk_used_ratio up""".split()  # noqa: SIM905
OWN = '{service="checkout"}'
SHOP = Batch(
    pd.DataFrame(
        1.0,
        [0.0, 15.0],
        [
            f'{signal}{{service="{name}"}}'
            for signal in SIGNALS
            for name in ("checkout", "checkout-db", "issuer")
        ],
    )
)


@pytest.mark.parametrize(
    ("signal", "texts"),
    {
        "error_ratio": "checkout error rate; checkout is failing; 500s on checkout; checkout 5xx spike",
        "cpu_cores": "checkout cpu usage; high CPU utilization in checkout",
        "cpu_throttled_ratio": "checkout is being throttled",
        "latency_seconds": "checkout is slow; latency of checkout; Why is the checkout service so slow?; "
        "checkout's response time; checkout latency went up; average latency for chekout",
        "latency_p95_seconds": "p95 latency of checkout",
        "requests_per_second": "checkout request rate; traffic to checkout dropped",
        "memory_bytes": "memory leak in checkout; checkout out of memory; checkout memory usage",
        "disk_used_ratio": "checkout disk is full",
        "queue_length": "checkout queue is backing up",
        "up": "checkout up",
        None: "what's wrong with checkout; checkout is down; checkout in trouble; checkout keeps crashing",
    }.items(),
)
def test_what_people_on_call_type(signal, texts):
    for text in texts.split("; "):
        assert resolve(text, SHOP).text == (signal + OWN if signal else "checkout"), text


def test_words_that_fit_nothing_give_a_choice_among_the_services_own():
    for text, first in {"checkout p99 latency": "latency", "checkout since yesterday": "checkout"}.items():
        with pytest.raises(AmbiguousTarget) as raised:
            resolve(text, SHOP)
        assert set(raised.value.choices) == {"checkout", *(signal + OWN for signal in SIGNALS)}
        assert raised.value.choices[0].startswith(first)
    with pytest.raises(InputError, match="is not among the series"):
        resolve("billing is slow", SHOP)


def test_latency_is_the_mean_unless_a_quantile_is_named():
    p95 = CHECKOUT.replace("latency", "latency_p95")
    batch = Batch(pd.DataFrame(1.0, [0.0, 15.0], [p95, CHECKOUT]))

    assert resolve("checkout latency", batch).name == CHECKOUT
    assert resolve("checkout latency p95", batch).name == p95


@pytest.mark.parametrize(
    ("text", "scope"),
    [
        ("checkout", {"service": "checkout"}),
        ("Shop/Checkout", {"service": "checkout"}),
        ("blog/db", {"service": "blog/db"}),
        ("n1", {"node": "n1"}),
    ],
)
def test_a_whole_service_or_machine(text, scope):
    target = resolve(text, BATCH)

    assert (target.name, target.batch.context.scope) == (None, scope)


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        ("db", ["blog/db", "shop/db"]),
        ("cpu_ratio", NAMES[-2:]),
        ("db cpu", [NAMES[7], NAMES[6]]),
        ('latency_seconds{namespace="shop", service="chekout"}', [CHECKOUT]),
        ("chekout", ["checkout", CHECKOUT, NAMES[4]]),
    ],
)
def test_what_could_be_several_things_is_offered_not_guessed(text, choices):
    with pytest.raises(AmbiguousTarget) as raised:
        resolve(text, BATCH)

    assert raised.value.choices == choices


@pytest.mark.parametrize("text", ["billing latency", "n2 cpu", 'cpu_ratio{node="n3"}', "???", "x " * 9000])
def test_what_is_not_there_is_refused(text):
    with pytest.raises(InputError, match="is not among the series"):
        resolve(text, BATCH)


def test_no_words_list_every_service_and_each_workload_once():
    everything = search("", BATCH)

    assert {"checkout", CHECKOUT, "n1"} <= set(everything)
    assert POD % 0 not in everything


def test_a_metric_that_could_not_be_read_is_not_called_unknown():
    gap = Gap(0, 15, "the query timed out.", ("memory_bytes",))

    with pytest.raises(SourceError, match="timed out"):
        resolve("checkout memory", Batch(BATCH.frame, Context(gaps=(gap,))))


def test_an_exported_alert_is_still_known_by_its_name():
    name = 'latency_seconds{alertname="Slow",service="checkout"}'

    assert resolve("Slow", Batch(BATCH.frame.assign(**{name: 1.0}))).name == name
