import pickle

import pytest

from connectors.context import Change, Context, Placement
from connectors.errors import InputError
from rca_agent.config import load_config
from rca_agent.window.series import catalogue
from rca_agent.window.topology import match_topology

COLUMNS = [
    *(
        f'cpu{{namespace="shop",service="{name}"}}'
        for name in ("db", "cartservice", "payments", "cards", "shard-a")
    ),
    *(f'cpu{{service="{name}"}}' for name in ("cache1", "mail-svc", "mail-service", "front_end")),
    'node_load1{instance="node-1:9100"}',
    'latency{client="ingress",server="front_end"}',
]


def matched(**fields):
    return match_topology(Context(**fields), *catalogue(COLUMNS))


@pytest.mark.parametrize(
    ("written", "entity"),
    [
        ("DB", "db"),
        ("db-svc", "db"),
        ("shop/Db", "shop/db"),
        ("db.shop.svc.cluster.local:5432", "db"),
        ("http://db:80/", "db"),
        ("cart", "cartservice"),
        ("Front End", "front_end"),
        ("payment", "payments"),
        ("paymnets", "payments"),
        ("\uff44\uff42", "db"),
        ("MAIL_SVC", "mail-svc"),
    ],
)
def test_another_spelling_is_matched_and_named(written, entity):
    found = matched(calls=(("ingress", written),))
    assert found.context.calls == (("ingress", entity),)
    assert list(found.notes()) == [f"Read {written!r} as {entity!r}."]


@pytest.mark.parametrize(
    ("written", "nearest"),
    [
        ("cache2", "cache1"),
        ("cache12", "cache1"),
        ("shard-b", "shard-a"),
        ("shard", "shard-a"),
        ("carbs", "cards"),
        ("payments-db", "payments"),
        ("mail", "mail-svc"),
        ("eu/db", "db"),
    ],
)
def test_a_name_that_may_be_another_thing_is_reported_with_the_nearest(written, nearest):
    found = matched(calls=(("ingress", written),))
    assert found.context.calls == (("ingress", written),)
    assert f"no entity matches {written!r} (nearest: {nearest!r}" in next(found.notes())


def test_only_declared_placement_is_checked():
    observed = Placement("backup", "backup-0", "node-9")
    found = matched(placement=(Placement("DB", "", "node-1"), observed))
    assert found.context.placement == (Placement("db", "", "node-1:9100"), observed)
    assert not found.unmatched


def test_what_was_observed_is_put_right_only_in_case_and_punctuation():
    found = matched(changes=(Change(1, "Payments", "rollout"), Change(2, "payment", "rollout")))
    assert [change.entity for change in found.context.changes] == ["payments", "payment"]
    assert not found.unmatched


def declared(tmp_path, text, **options):
    (tmp_path / "config.yaml").write_text(text)
    return load_config(tmp_path / "config.yaml", **options).topology.declared


@pytest.mark.parametrize(
    "section",
    [
        "{calls: {web: [cart, 7], cart: db, db: null}}",
        "{calls: [[web, cart], [web, 7], {caller: cart, callee: db}]}",
        "[[web, cart], [web, 7], [cart, db]]",
        "calls.csv",
        "[calls.yaml]",
        "{calls: {cart: db}, files: [calls.csv, calls.yaml]}",
    ],
)
def test_forms_of_the_section(tmp_path, monkeypatch, section):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "calls.csv").write_text("caller,callee\nweb,cart\nweb,7\ncart,db\n")
    (tmp_path / "calls.yaml").write_text("calls: {web: [cart, 7], cart: db}")
    calls = declared(tmp_path, f"topology: {section}").calls
    assert sorted(calls) == [("cart", "db"), ("web", "7"), ("web", "cart")]


def test_the_option_adds_a_file_and_placement_may_be_one(tmp_path):
    (tmp_path / "nodes.csv").write_text("Node;Service\nn2;web\n")
    context = declared(tmp_path, "topology: {placement: {db: [n1]}}", topology=tmp_path / "nodes.csv")
    assert context == Context(placement=(Placement("db", "", "n1"), Placement("web", "", "n2")))


def test_files_are_read_at_each_load_and_only_then(tmp_path):
    (path := tmp_path / "calls.csv").write_text("caller,callee\na,b\n")
    first = load_config(topology=path)
    path.write_text("caller,callee\na,c\n")
    assert load_config(topology=path).topology.declared.calls == (("a", "c"),)
    path.unlink()
    assert pickle.loads(pickle.dumps(first)).topology.declared.calls == (("a", "b"),)
    with pytest.raises(InputError, match=r"cannot read .*calls\.csv"):
        load_config(topology=path)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("{calls: [[a, b, c]]}", "topology.calls: each entry must be a pair"),
        ("{calls: {a: ['']}}", "topology.calls.*at least 1 character"),
        ("{call: []}", "did you mean calls"),
        ("{calls: a}", "topology.calls: must be a list"),
        ("own.yaml", "names further files"),
        ("wrong.yaml", "wrong.yaml: calls: each entry"),
    ],
)
def test_a_wrong_section_is_refused(tmp_path, monkeypatch, section, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.yaml").write_text("files: [own.yaml]")
    (tmp_path / "wrong.yaml").write_text("topology: {calls: [a]}")
    with pytest.raises(InputError, match=message):
        declared(tmp_path, f"topology: {section}")
