"""`first_release` is a data directory written by commit 0d3283e, and `incidents.json` what its API said.

It holds a confirmed incident, one without a cause, an open one and one that waits; a fifth was deleted.
`second_release` and its `replies.json` are the same of commit df12a1b: a confirmed incident with details,
one that was merged into it, one without a cause, a change, edits of the map and a question.

`second_release_unsent` was written by df12a1b too. Its one incident was announced to a Slack bot, PagerDuty
and a webhook. It then got details that contain the name "Lindqvist", resolved, and was confirmed and saved as
a case. The messages about its end are still unsent.
"""

import io
import json
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.daemon_rig import alert
from lab.process import wait_for
from rca_agent.analysis import analyze
from rca_agent.daemon.follow_up.cases.inputs import restore_inputs
from rca_agent.evaluation.cases import load_case, load_setup, read_cases
from tests.notifications.conftest import (
    receiver,  # noqa: F401
    settled,
)
from tests.notifications.stand_ins import PagerDuty, Slack

OLD, START = Path(__file__).parent / "first_release", 1_800_000_000


@pytest.fixture
def upgraded(rig):
    rig.folder = shutil.copytree(OLD, rig.folder.with_name("old"))
    rig.clock.now, rig.source.faults = START + 1700, [(START + 60, START + 400), (START + 1500, 9e99)]
    return rig.start()


def within(old, new):
    """`new` with only the fields that `old` has."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(value, new.get(key)) for key, value in old.items()}
    if isinstance(old, list) and len(old) == len(new):
        return [within(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_incidents_revisions_feedback_and_graphs_are_as_they_were(upgraded):
    client = upgraded.client()
    for old in json.loads((OLD / "incidents.json").read_text()):
        assert within(old, client.get(f"/api/v1/incidents/{old['id']}").json()) == old
        for revision in old["revisions"]:
            path = f"/incidents/{old['id']}?revision={revision['number']}"
            assert client.get(f"/api/v1{path}").json()["report"]["at"] == revision["at"]
            assert client.get(path).status_code == 200
    assert upgraded.store.graphs.newest().edge_count == 3
    assert upgraded.store.graphs.newest(before=START).graph.edges
    with upgraded.store.database.read() as db:
        assert [row[0] for row in db.execute("PRAGMA integrity_check")] == ["ok"]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []


def test_the_second_releases_directory_opens_whole(rig):
    rig.folder = shutil.copytree(OLD.with_name("second_release"), rig.folder.with_name("old"))
    client = rig.start().client()
    replies = (rig.folder / "replies.json").read_text()
    without_raw_lines = replies.replace('"example":"connection pool exhausted"', '"example":""')
    for path, old in json.loads(without_raw_lines).items():
        assert within(old, client.get(f"/api/v1/{path}").json()) == old, path
    assert {client.get(path).status_code for path in ("/incidents/1", "/why/1", "/graph")} == {200}
    assert [one.id for one in rig.store.incidents(text="buyers /refund exhausted")] == ["1"]
    rig.service.confirm("1", "s2", kind="certificate")
    assert [one.confirmed_kind for one in rig.store.incidents(text="certificate")] == ["certificate"]


def test_work_goes_on(upgraded):
    labels = {"service": "s0", "severity": "warning"}
    upgraded.send(alert(START + 1690, None, "HighCpu", service="s1"))
    upgraded.work()
    assert upgraded.store.incident("6").id == "3"
    assert upgraded.store.incident("4").report and upgraded.store.incident("3").revision > 1
    assert upgraded.send(alert(START + 1600, START + 1700, "HighLatency", **labels)) == ["3"]
    statuses = {one.labels["alertname"]: one.status for one in upgraded.store.incident("3").alerts}
    assert (statuses["HighLatency"], statuses["HighCpu"]) == ("resolved", "firing")
    assert [one.id for one in upgraded.store.incidents(text="nothing is abnormal")] == ["2"]


def test_the_case_is_kept_and_can_be_relabelled(upgraded, tmp_path):
    upgraded.service.confirm("1", "s2", kind="lock")
    zipfile.ZipFile(io.BytesIO(upgraded.client().get("/api/v1/cases").content)).extractall(tmp_path / "cases")
    assert [(case.id, case.cause, case.kind) for case in read_cases(tmp_path / "cases")] == [
        ("incident-1", "s2", "lock")
    ]


def test_unsent_messages_are_sent_and_none_is_repeated(upgraded, receiver):  # noqa: F811
    server = receiver()
    with upgraded.store.database.write() as db:  # these times are by the real clock, which has moved on
        db.execute("UPDATE notification_outbox SET queued_at = unixepoch(), due_at = 0")
    service = upgraded.start(notifications={"webhook": {"url": server.url}}).service
    service.notify()
    service.notifier.start()
    wait_for(lambda: not service.notifier.status()[0].pending, "an empty outbox", 20)
    assert [post.body["id"] for post in server.posts] == ["1-1", "2-1", "3-1"]


@pytest.fixture
def unsent(rig):
    rig.folder = shutil.copytree(OLD.with_name("second_release_unsent"), rig.folder.with_name("old"))
    rig.clock.now, rig.source.faults = 1_790_000_500, [(1_789_999_890, 1_790_000_130)]
    return rig


def test_the_second_releases_messages_are_redacted_and_continue_their_threads(unsent, receiver):  # noqa: F811
    hook, thread = receiver(), "1800000000.000000"
    with Slack() as slack, PagerDuty() as pagerduty:
        slack.messages[thread] = {"channel": "C01"}
        channels = {
            "slack": slack.settings(),
            "pagerduty": pagerduty.settings(),
            "webhook": {"url": hook.url},
        }
        assert b"Lindqvist" in (unsent.folder / "rca-agent.db").read_bytes()
        notifier = unsent.start(notifications=channels).service.notifier
        with unsent.store.database.write() as db:  # these times are by the real clock, which has moved on
            db.execute("UPDATE notification_outbox SET queued_at = unixepoch(), due_at = 0")
            db.execute("UPDATE notification_memory SET saved_at = unixepoch()")
        notifier.start()
        settled(notifier)
        notifier.notify(unsent.store.incident("1"))
        settled(notifier)
    assert [channel.failed for channel in notifier.status()] == [0, 0, 0]
    assert [post.body["event"] for post in hook.posts] == ["resolved"]
    assert [post.body["thread_ts"] for post in slack.posts if "ts" not in post.body] == [thread]
    assert "s1" in slack.messages[thread]["text"]
    assert pagerduty.requests == []  # the page is known, and has its note already
    sent = json.dumps([post.body for post in (*hook.posts, *slack.posts)])
    assert "/reset" in sent and "Lindqvist" not in sent


def test_the_second_releases_inputs_give_the_case_that_it_exported(unsent):
    [case] = read_cases(unsent.folder / "cases" / "1")
    exported, work = load_case(case), unsent.start().service.investigation
    inputs = restore_inputs(unsent.store.inputs("1"), work.window.batch, work.sources)
    pd.testing.assert_frame_equal(
        inputs.batch.frame, exported.frame, check_dtype=False, check_names=False, check_like=True
    )
    assert (inputs.target, inputs.at, inputs.setup) == (case.target, case.at, load_setup(case))
    assert (
        analyze(exported.frame, case.target, context=exported.context).top_cause.entity == case.cause == "s1"
    )
