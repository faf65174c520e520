"""`why` is not stored, so it gets its details at once rather than from the daemon's later job."""

import json

from lab.process import free_address
from rca_agent.config import Config
from rca_agent.daemon.answers.investigation import Investigation
from rca_agent.daemon.interfaces.http.views import Views
from rca_agent.daemon.interfaces.mcp.tools import Tools
from tests.details.test_look_back import daemon_on, during

TARGET = 'latency_seconds{service="web"}'


def test_why_analyses_again_without_a_nightly_job_and_reads_logs_only_when_told(start, tmp_path, monkeypatch):
    def why(**options):
        return json.loads(Tools(Views(service)).why(TARGET, **options).text())["data"]

    def answer(work, question):
        usual.append(question.batch.context.usual)
        return work.answer_with_inputs(question)[0]

    usual = []
    monkeypatch.setattr(Investigation, "answer", answer)
    service = daemon_on(start, tmp_path, during(0))
    try:
        logs = Config(logs={"type": "loki", "url": f"http://{free_address()}"}).logs
        service.reload(lambda: service.config.model_copy(update={"logs": logs}))
        assert service.analyze(TARGET).causes[0].entity == "batch"

        thorough = why(logs_and_traces=True)
        assert "batch" in usual[-1][0]
        assert thorough["same_hour_on_earlier_days"][0].startswith("Treated as a coincidence")
        assert any("Could not read the logs" in note for note in thorough["detail_notes"])
        assert "the logs" not in json.dumps(why())
    finally:
        service.close()


def test_logs_and_traces_are_read_for_one_question_at_a_time(daemon, agent, monkeypatch):
    def while_reading(first, *_, wait):
        if wait:
            refusals.append(agent.error("why", logs_and_traces=True))
            agent.call("why")
        return first

    refusals = []
    monkeypatch.setattr("rca_agent.daemon.interfaces.http.views.analyze_live", while_reading)
    for _ in range(2):
        agent.call("why", logs_and_traces=True)
    assert len(refusals) == 2 and "for another question" in refusals[0]
