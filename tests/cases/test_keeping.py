import io
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.daemon_rig import Fleet, alert
from connectors.errors import InputError
from connectors.protocol import Batch
from connectors.replay import Replay
from rca_agent.config.analysis import AnalysisSettings
from rca_agent.daemon.follow_up.cases.inputs import pack_inputs, restore_inputs
from rca_agent.evaluation.cases import load_case, load_setup, read_cases
from rca_agent.evaluation.replay import replay

DAY = 86_400


def outage(rig):
    """An incident from its alert to its end."""
    rig.fault(ago=-1, lasts=200)
    rig.clock.now += 180
    began = rig.clock.now - 60
    [id] = rig.send(alert(began, None, "HighLatency", service="s0"))
    rig.work()
    rig.clock.now += 20
    rig.send(alert(began, rig.clock.now, "HighLatency", service="s0"))
    rig.work()
    return id


def confirmed_outage(rig):
    id = outage(rig)
    rig.service.confirm(id, "s1")
    rig.service.save_cases()
    return id


def kept(rig):
    return {
        case["id"]: case["cause"] for case in rig.client().get("/api/v1/cases?format=json").json()["cases"]
    }


def downloaded(rig, path, folder):
    zipfile.ZipFile(io.BytesIO(rig.client().get(path).content)).extractall(folder)
    return read_cases(folder)


def test_a_case_confirmed_days_later_has_the_graph_and_the_past_incidents_of_its_answer(rig, tmp_path):
    outage(rig)
    rig.work(after=900)
    rig.service.learn()
    rig.work(after=300)
    id = outage(rig)
    rig.work(after=30)
    live = rig.store.incident(id).report
    rig.work(after=2 * DAY)
    rig.service.learn()  # the answer's graph is deleted as too old
    rig.service.confirm(id, "s1")
    [case] = downloaded(rig, "/api/v1/cases", tmp_path / "cases")
    batch = load_case(case)
    assert live.graph.source == "given" and len(batch.context.past_incidents) == 1
    assert replay(batch, case.target, case.at, AnalysisSettings(), load_setup(case)) == live


def test_the_kind_goes_from_feedback_into_the_case_and_stays_with_its_cause(rig, tmp_path):
    id, client = outage(rig), rig.client()

    def say(**body):
        reply = client.post(f"/api/v1/incidents/{id}/feedback", json=body)
        return reply.json()["confirmed_kind"] if reply.is_success else reply.json()["error"]

    def exported(name):
        return [(case.cause, case.kind) for case in downloaded(rig, "/api/v1/cases", tmp_path / name)]

    assert "Choose one of: backlog, cache" in say(cause="s1", kind="gremlins")
    assert "Name the cause too" in say(cause=None, kind="lock")
    assert (say(cause="s1", kind="Lock"), say(cause="s1"), exported("a")) == (
        "lock",
        "lock",
        [("s1", "lock")],
    )
    assert (say(cause="s2"), exported("b")) == (None, [("s2", None)])
    client.put(f"/api/v1/cases/{id}", json={"cause": "s2", "kind": "disk"})
    assert client.put(f"/api/v1/cases/{id}", json={"cause": "s2"}).json()["kind"] == "disk"
    assert (rig.store.incident(id).confirmed_kind, exported("c")) == ("disk", [("s2", "disk")])
    assert say(cause=None) is None


def test_a_case_outlives_its_incident_until_someone_deletes_it(rig):
    id, client = confirmed_outage(rig), rig.client()
    rig.clock.now += 91 * DAY
    rig.source.down = True
    rig.service.tidy()
    assert client.get(f"/api/v1/incidents/{id}").status_code == 404
    assert kept(rig) == {id: "s1"}
    assert client.put(f"/api/v1/cases/{id}", json={"cause": " "}).status_code == 400
    assert client.put(f"/api/v1/cases/{id}", json={"cause": "s2"}).status_code == 200
    assert kept(rig) == {id: "s2"}
    assert [client.delete(f"/api/v1/cases/{one}").status_code for one in ("%2E%2E", id, id)] == [
        404,
        200,
        404,
    ]
    assert kept(rig) == {}


def test_a_case_whose_confirmation_was_taken_back_goes_with_its_incident(rig):
    id = confirmed_outage(rig)
    rig.service.confirm(id, None)
    rig.service.save_cases()
    rig.service.tidy()
    assert kept(rig) == {id: None}
    rig.clock.now += 91 * DAY
    rig.service.tidy()
    assert kept(rig) == {}


def test_the_oldest_cases_go_past_their_own_limit(rig):
    confirmed_outage(rig)
    rig.work(after=DAY)
    newer = confirmed_outage(rig)
    rig.start(retention={"cases_size": sum(entry.bytes for entry in rig.service.cases.entries()) - 1})
    rig.service.tidy()
    assert kept(rig) == {newer: "s1"}


def test_a_source_that_is_down_holds_up_no_new_label_and_loses_no_case(rig):
    unsaved = outage(rig)
    rig.work(after=DAY)
    saved = confirmed_outage(rig)
    rig.source.down = True
    rig.service.confirm(unsaved, "s1")
    rig.service.confirm(saved, "s2")
    assert kept(rig) == {saved: "s2"}
    rig.source.down = False
    assert kept(rig) == {saved: "s2", unsaved: "s1"}


def test_a_new_database_does_not_relabel_the_cases_of_the_old_one(rig, tmp_path):
    old = confirmed_outage(rig)
    shutil.copytree(rig.folder / "cases", tmp_path / "new" / "cases")
    rig.folder = tmp_path / "new"
    rig.start().work(after=DAY)
    assert outage(rig) == old
    rig.service.confirm(old, "s2")
    assert [case.cause for case in downloaded(rig, "/api/v1/cases", tmp_path / "both")] == ["s1", "s2"]


def test_what_the_source_learned_or_revised_afterwards_stays_out_of_a_case():
    later = Fleet().fetch(0, 3600, 15)
    then = later.frame.assign(alerting=np.inf)
    then.iloc[-1] *= 0.9
    then.iloc[100:120, 0] = np.nan
    blob = pack_inputs(Batch(then, later.context), "alerting", 3600, None, AnalysisSettings())
    nothing = Batch(pd.DataFrame())
    inputs = restore_inputs(blob, nothing, Replay(later))
    pd.testing.assert_frame_equal(inputs.batch.frame, then.astype("float32"), check_exact=True)
    assert inputs.batch.context == later.context
    with pytest.raises(InputError, match="no longer has its samples"):
        restore_inputs(blob, nothing, Replay(replace(later, frame=later.frame.iloc[150:])))


@pytest.mark.parametrize(("services", "cause"), [(["web", "catalog"], "db"), (["auth"], None)])
def test_a_replay_gives_the_answer_to_all_of_the_alerts(rig, night, tmp_path, services, cause):
    night.fault("db", "cpu", 60)
    id, *_ = [night.until(120).fire("HighLatency", service) for service in services]
    live = night.store.incident(id).report
    assert (live.verdict, night.causes()) == ("cause_found" if cause else "cause_unknown", [cause])
    [case] = downloaded(rig, f"/api/v1/incidents/{id}/case", tmp_path / "case")
    assert replay(load_case(case), case.target, case.at, AnalysisSettings(), load_setup(case)) == live
