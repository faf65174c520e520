import json
from dataclasses import replace

import pytest

from rca_agent.report.record import AlertRecord, Record
from rca_agent.report.render import render
from tests.report import samples

NOTES = {
    "summary": "Checkout is slow",
    "description": "p99 is 1.5 s",
    "runbook_url": "https://wiki.test/slow",
}
ALERTS = [
    AlertRecord("resolved", {"alertname": "Slow", "job": "front"}, NOTES, *map(samples.moment, (450, 750))),
    AlertRecord("firing", {"alertname": "Errors"}, {}, samples.moment(480), None),
]
RECORD = Record("7", "expired", samples.moment(451), samples.moment(900), "payments", ALERTS, 2)


def flowing(record, format):
    return " ".join(render(samples.report(), format, record=record).split())


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_a_saved_incident_leads_with_the_confirmed_cause_and_has_its_alerts(format):
    text = flowing(RECORD, format)
    assert "payments is the confirmed cause" in text
    assert "The analysis had suspected db instead." in text
    assert "87%" not in text and "likely cause" not in text
    assert "Incident 7, expired, opened 2026-03-01 03:07:31 UTC, closed 2026-03-01 03:15:00 UTC" in text
    assert "from 2026-03-01 03:07:30 UTC to 2026-03-01 03:12:30 UTC (5 min)" in text
    for part in ("Errors", "since 2026-03-01 03:08:00 UTC", "job=front", "p99 is 1.5 s", "wiki.test/slow"):
        assert part in text
    assert "Its CPU rose" in flowing(replace(RECORD, confirmed_cause="db"), format)
    assert "87% sure" in flowing(replace(RECORD, confirmed_cause=None), format)


def test_saved_json_is_the_report_with_its_incident():
    saved = json.loads(render(samples.report(), "json", record=RECORD))
    incident = saved.pop("incident")
    assert saved == json.loads(render(samples.report(), "json"))
    assert (incident["confirmed_cause"], incident["status"]) == ("payments", "expired")
    assert incident["alerts"][0]["ends_at"] == "2026-03-01T03:12:30Z"


def test_what_people_wrote_stays_text():
    notes = {"summary": samples.MARKUP + "\x1b[2J", "runbook_url": "javascript:alert(1)"}
    alert = replace(ALERTS[0], labels={"alertname": samples.MARKUP, "a": samples.MARKUP}, annotations=notes)
    record = replace(RECORD, confirmed_cause=samples.MARKUP, alerts=[alert])
    assert "<img" not in flowing(record, "html") and "javascript:" not in flowing(record, "html")
    assert "<img" not in flowing(record, "markdown").replace("\\<", "")
    assert "\x1b" not in flowing(record, "text")
