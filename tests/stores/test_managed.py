"""Each managed store is sent only what it accepts, and gives what a Prometheus gives."""

import sys

import pandas as pd
import pytest
from pydantic import ValidationError

from connectors.errors import InputError, SourceError
from connectors.prometheus.api.client import Client
from connectors.prometheus.api.matrix import Grid
from connectors.prometheus.settings import PrometheusSettings
from lab import servers
from lab.cluster import STEP, Shop
from tests.prometheus.tools import END, gauge, source
from tests.stores import stand_ins
from tests.stores.stand_ins import Amazon, Azure, Google, WithoutLabels, in_front_of

HISTORY = Shop(END, rows=40).history | {
    f'{metric}{{job="{job}",instance="{job}:80"}}': gauge(1)
    for metric, job in [("up", "reports"), ("process_open_fds", "reports"), ("up", "db"), ("pg_up", "db")]
}
STRETCH = (END - 20 * STEP, END, STEP)
STORES = [Google(), Amazon(), Azure(name.partition("{")[0] for name in HISTORY), WithoutLabels()]


@pytest.fixture(scope="module")
def prometheus(start):
    return start(servers.prometheus, history=HISTORY)


@pytest.fixture(scope="module")
def expected(prometheus):
    return source(prometheus).fetch(*STRETCH)


@pytest.mark.parametrize("store", STORES, ids=lambda store: type(store).__name__)
def test_a_store_gives_the_same_series(prometheus, expected, store):
    with in_front_of(prometheus, store) as front:
        connector = source(front, **store.settings)
        batch = connector.fetch(*STRETCH)
        alerting = connector.alerting_series({"alertname": "Down", "job": "reports"}, "up == 0", *STRETCH)
        (survey,) = connector.survey().sources

    pd.testing.assert_frame_equal(batch.frame, expected.frame)
    assert (batch.context.placement, batch.context.gaps) == (expected.context.placement, ())
    assert alerting.frame.iloc[-1].tolist() == [1]
    assert (survey.error, survey.problems) == (None, ())
    # That an optional list is missing can only be learned by asking for it.
    optional = {"rules", "labels"} if isinstance(store, WithoutLabels) else {"rules"}
    assert [each for each in front.refused if each[0] not in optional] == []


@pytest.mark.parametrize(("days", "step"), [(3, 30), (40, 3600)])
def test_a_long_range_is_asked_for_in_parts_that_azure_allows(prometheus, days, step):
    with in_front_of(prometheus, Azure()) as front:
        client = Client(PrometheusSettings(url=front.url, **Azure.settings))
        matrix = client.range("absent(nothing)", Grid.within(END - days * 86_400, END, step))

    assert matrix.values.sum() == matrix.values.shape[1] >= days * 86_400 / step


def test_a_refusal_is_quoted_in_the_words_of_the_store(prometheus):
    with in_front_of(prometheus, Google()) as front:
        batch = source(front, queries={"all": '{__name__=~"up.*"}'}, **Google.settings).fetch(END, END, STEP)

    assert "(400 only exact metric names)" in batch.context.gaps[0].reason


def test_a_wrong_key_is_refused_and_not_shown(prometheus):
    keys = Amazon.settings["sigv4"] | {"secret_key": "another-secret"}
    with in_front_of(prometheus, Amazon()) as front, pytest.raises(SourceError, match="sigv4") as refused:
        source(front, sigv4=keys).fetch(*STRETCH)

    assert "another-secret" not in str(refused.value)


def test_temporary_credentials_of_a_profile(prometheus, tmp_path, monkeypatch):
    lines = [f"aws_access_key_id={stand_ins.ACCESS_KEY}", f"aws_secret_access_key={stand_ins.SECRET_KEY}"]
    (tmp_path / "credentials").write_text("\n".join(["[reader]", *lines, "aws_session_token=for-now"]))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "none"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")

    class Temporary(Amazon):
        def is_signed_in(self, request):
            return request.headers["X-Amz-Security-Token"] == "for-now" and super().is_signed_in(request)

    with in_front_of(prometheus, Temporary()) as front:
        assert source(front, sigv4={"region": stand_ins.REGION, "profile": "reader"}).step() == STEP
        with pytest.raises(SourceError, match="ProfileNotFound"):
            source(front, sigv4={"region": stand_ins.REGION, "profile": "nobody"}).step()


@pytest.mark.parametrize(
    ("host", "region"),
    [
        ("aps-workspaces.eu-west-1.amazonaws.com", "eu-west-1"),
        ("aps-workspaces.eu-west-1.amazonaws.com.example", None),
        ("localhost:8005", None),
    ],
)
def test_the_address_of_a_workspace_turns_signing_on(host, region):
    signing = PrometheusSettings(url=f"https://{host}/workspaces/ws-1").signing

    assert (signing and signing.region) == region


def test_signing_without_its_extra_names_it(prometheus, monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore.session", None)

    with pytest.raises(InputError, match=r"rca-agent\[aws\]"):
        source(prometheus, **Amazon.settings)


def test_half_a_key_is_refused():
    with pytest.raises(ValidationError, match="set both"):
        PrometheusSettings(url="localhost", sigv4={"region": "eu-west-1", "access_key": "AKID"})
