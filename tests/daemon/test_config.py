from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from connectors.errors import InputError
from rca_agent.config import Config, load_config
from rca_agent.config.reference import reference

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
        ("daemon: {}\ndaemon: {}", "line 2: 'daemon' is set twice"),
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
