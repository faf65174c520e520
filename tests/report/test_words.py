import pytest

from rca_agent.report import series_rows, words


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0.0123, "seconds", "12.3 ms"),
        (0.99999, "seconds", "1 s"),
        (0, "seconds", "0 s"),
        (90_000, "milliseconds", "1.5 min"),
        (1023, "bytes", "1,023 B"),
        (1.5 * 2**30, "bytes", "1.5 GiB"),
        (2048, "bytes_per_second", "2 KiB/s"),
        (999.9, "per_second", "1k/s"),
        (0.125, "ratio", "12.5%"),
        (12.5, "percent", "12.5%"),
        (0.000744, "cores", "0.00074 cores"),
        (-2_500_000, "", "-2.5M"),
        (-0.0, "", "0"),
        (None, "bytes", "no data"),
        (float("nan"), "", "no data"),
    ],
)
def test_quantities_have_human_units(value, unit, text):
    assert words.quantity(value, unit) == text


def test_close_values_get_the_digits_that_tell_them_apart():
    assert words.quantities(0.99999, 0.9996, "ratio") == ("100%", "99.96%")


def test_confidence_is_never_rounded_to_certainty():
    assert [words.sureness(value) for value in (0.999, 0.87, 0.001)] == ["99%", "87%", "<1%"]


@pytest.mark.parametrize(
    ("series", "text"),
    [
        ('container_memory_available_bytes{service="carts"}', "memory available"),
        ("carts_cpu", "CPU"),
        ('latency_seconds{client="web",server="carts"}', "latency for web"),
        ('latency_seconds{client="carts",server="db"}', "latency to db"),
    ],
)
def test_a_signal_is_its_metric_in_words(series, text):
    assert series_rows.signal(series, "carts") == text


def test_the_ends_of_a_call_are_told_apart_by_their_namespaces():
    call = 'errors{client="api",client_namespace="shop",namespace="bank",server="api"}'
    assert series_rows.signal(call, "shop/api") == "errors to api"
    assert series_rows.signal(call, "bank/api") == "errors for api"
