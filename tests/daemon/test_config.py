import traceback
from contextlib import suppress
from itertools import product
from pathlib import Path

import pytest
import yaml
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from connectors.errors import InputError
from connectors.sources import connect
from rca_agent.config import Config, load_config
from rca_agent.config.reference import reference
from rca_agent.daemon.interfaces.http import create_app
from rca_agent.daemon.interfaces.secret import required_tokens
from rca_agent.daemon.notifications import Notifier

REFERENCE = Path(__file__).parents[2] / "config.yaml"


@pytest.fixture
def load(tmp_path):
    def load(text, *options, **overrides):
        (tmp_path / "my.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(tmp_path / "my.yaml", *options, **overrides)

    return load


def test_config_yaml_is_in_step_with_the_code():
    assert REFERENCE.read_text() == reference(), "run: python -m rca_agent.config.reference > config.yaml"
    assert load_config(REFERENCE) == Config()
    assert "# \n" not in reference(), "every setting needs a docstring"


def test_options_override_the_file(load):
    config = load(
        "daemon: {listen: ':1', window: 1h30m, step: 15}\nanalysis:\n", listen="[::1]:2", data_dir=None
    )
    assert (config.daemon.address, config.daemon.window, config.daemon.step) == (("::1", 2), 5400, 15)


def test_credentials_do_not_follow_the_option_to_another_server(load):
    text = "sources: [{url: 'http://a', bearer_token: secret}]"
    assert load(text, "http://a/").sources[0].bearer_token
    assert load(text, "http://b").sources[0].bearer_token is None
    assert load("sources: [{queries: {q: up}}]", "http://b").sources[0].queries == {"q": "up"}


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("daemon: {lisen: hunter2}", "daemon.lisen is unknown (did you mean listen?)"),
        (
            "sources: [{url: 'http://a', pasword: hunter2}]",
            "sources[0].pasword is unknown (did you mean password?)",
        ),
        ("sources: [{url: 'ftp://me:hunter2@a'}]", "sources[0].url: write the address as"),
        ("sources: [{url: 'http://me:hunter2/x@a'}]", "sources[0].url"),
        ("sources: {url: hunter2}", "sources: must be a list"),
        ("daemon: {window: soon}", "daemon.window: write a duration"),
        ("daemon: {window: .inf}", "daemon.window"),
        ("daemon: {listen: localhost}", "write HOST:PORT"),
        ("daemon: {tls_key_file: k}", "both tls_cert_file and tls_key_file"),
        ("daemon: {}\ndaemon: {}", "line 2, column 1: this key is set twice, first in line 1"),
        (
            "sources: [{url: 'http://a', password:hunter2}]",
            "column 29 of sources[0] is unknown (write `password: `",
        ),
        ("sources: [{url: 'http://a', username: a, password: x,hunter2}]", "line 1, column 54"),
        ("sources: [{url: 'http://a', headers: {Key:hunter2}}]", "sources[0].headers.… in line 1, column 39"),
        ("sources:\n- url: http://a/b\n    password:hunter2", "line 3, column 21: `password` runs into"),
        ("daemon: {step: 5, colour: red}", "daemon.colour is unknown (known: listen, "),
        ("daemon: {password: hunter2}", "daemon.password is unknown"),
        ("daemon: {max_body: 1hunter2}", "write a size"),
        ("a: {hunter2, hunter2}", "set twice"),
        ("a: &hunter2 x\nb: &hunter2 y", "line 2"),
        ("daemon:\n\tlisten: hunter2", "a tab cannot indent"),
        ("a: b\npassword: 'hunter2", "line 2"),
        ("password: *hunter2", "line 1"),
        ("password: !hunter2 x", "line 1"),
        ("- daemon", "must hold sections"),
        ("daemon: 2027-13-45", "not valid YAML"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is(load, text, says):
    with pytest.raises(InputError) as raised:
        load(text)
    assert says in str(raised.value) and "my.yaml" in str(raised.value)
    assert "hunter2" not in str(raised.value)


SECRETS = [
    "QZXJKV",
    "qzxjkv",
    "a,qzxjkv",
    "a,qzxjkv: b",
    "7,90417",
    "*qzxjkv",
    "!qzxjkv",
    "a\\qzxjkv",
    "%qzxjkv",
]
SLIPS = ["{}:{}", "{} {}", "{}={}", "{}s: {}", "{}: {}", '{}: "{}', "{}: [{}]", "{}: {{{}}}", "{}_file: {}"]
PLACES = [
    ("sources: [{{url: 'http://a', username: me, {}}}]", "password"),
    ("sources:\n- url: http://a\n  {}", "bearer_token"),
    ("sources: [{{url: 'http://a', headers: {{{}}}}}]", "Authorization"),
    ("sources: [{{type: files, options: {{{}}}}}]", "key"),
    ("notifications: {{slack: {{{}}}}}", "url"),
    ("notifications:\n  grafana:\n    url: http://a\n    {}", "token"),
    ("sources: [{{url: 'http://a', sigv4: {{region: r, access_key: a, {}}}}}]", "secret_key"),
    ("daemon: {{{}}}", "token"),
    ("{}", "token"),
]


@pytest.mark.parametrize(("place", "key"), PLACES)
def test_no_slip_of_the_pen_shows_a_secret(load, tmp_path, place, key):
    refused = 0
    for slip, secret in product(SLIPS, SECRETS):
        try:
            config = load(place.format(slip.format(key, secret)))
            required_tokens(config.daemon)
            Notifier(config.notifications, outbox=None)
            connect(config.sources)
        except InputError as error:
            refused += 1
            said = "".join(traceback.format_exception(error))
            assert "qzxjkv" not in said.lower() and "90417" not in said, (slip, secret)
    assert refused > len(SLIPS)


def test_a_failed_reload_shows_the_secret_nowhere(rig, load, caplog):
    text = "sources: [{url: 'http://a', username: me, password:hunter2}]"
    client = TestClient(
        create_app(rig.service, lambda: rig.service.reload(lambda: load(text))), "http://localhost"
    )
    shown = [
        client.post("/-/reload").text,
        *(client.get(path).text for path in ("/status", "/api/v1/status")),
    ]
    shown.append(str([vars(record) for record in caplog.records]))
    assert all("column 43" in text and "hunter2" not in text for text in shown)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        load_config(tmp_path / "absent.yaml")


def paths(tree, above=()):
    for key, value in tree.items():
        yield (*above, key)
        if isinstance(value, dict):
            yield from paths(value, (*above, key))


def test_no_file_gives_a_crash(load, examples):
    everything = Config(sources=[{"url": "http://a"}]).model_dump()
    keys = [*paths(everything), *(("sources", 0, key) for key in everything["sources"][0])]
    leaf = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6) | st.dates()
    value = st.recursive(leaf, lambda inner: st.lists(inner) | st.dictionaries(leaf, inner), max_leaves=3)

    def nested(path, value):
        for key in reversed(path):
            value = [{"url": "http://a", **value}] if key == 0 else {key: value}
        return yaml.safe_dump(value, sort_keys=False)

    @settings(
        max_examples=3 * examples, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(
        st.builds(nested, st.sampled_from(keys), value) | st.binary() | st.text("daemon:[]{}&*!<,-? \n'"),
        st.sampled_from([None, "http://a"]),
    )
    def check(text, prometheus):
        with suppress(InputError):
            assert isinstance(load(text, prometheus, listen=prometheus and ":1"), Config)

    check()
