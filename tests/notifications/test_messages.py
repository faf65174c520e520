import json
import re
from dataclasses import replace

import msgspec
import pytest

from connectors.redaction.policy import STRICT
from rca_agent.config.notifications import GrafanaSettings, WebhookSettings
from rca_agent.daemon.notifications import messages
from rca_agent.daemon.notifications.channels import slack
from rca_agent.daemon.notifications.channels.grafana import Grafana
from rca_agent.daemon.notifications.channels.webhook import Webhook
from rca_agent.daemon.redaction import redacted
from tests.report import samples

LINK = "https://rca.example/incidents/7"
NOWHERE = "http://127.0.0.1:9"


def notice(incident, previous=None, link=None):
    return messages.Notification(
        incident, incident.report, link, "revised" if previous else "answered", previous
    )


def grafana(notice, **settings):
    return Grafana("grafana", GrafanaSettings(url=NOWHERE, **settings), 1).message(notice)


def webhook(notice):
    return json.loads(
        msgspec.json.encode(Webhook("webhook", WebhookSettings(url=NOWHERE), 1).message(notice))
    )


def slack_texts(body):
    return [block["elements"][0] if block["type"] == "context" else block["text"] for block in body["blocks"]]


def test_slack_tells_the_story(incident):
    texts = [text["text"] for text in slack_texts(slack.compose(notice(incident(), link=LINK)))]
    assert texts[0] == "SlowCheckout"
    assert texts[1].startswith("db is the likely cause")
    assert re.fullmatch(r"1\. db CPU: 0\.1 .*0\.9 cores", texts[2])
    assert texts[3:] == [
        "Other suspects: cache (10%)",
        f"<{LINK}|Open the incident>",
    ]


def diagnosed(incident, name="db", runbook="https://wiki.example/a b|<!here>"):
    plain = incident()
    alerts = [replace(plain.alerts[0], annotations={"runbook_url": runbook})]
    return notice(replace(plain, report=samples.diagnosed(name), alerts=alerts), link=LINK)


def test_every_channel_has_the_diagnosis_its_checks_and_the_runbook(incident):
    subject, runbook = diagnosed(incident), "https://wiki.example/a%20b%7C%3C%21here%3E"
    chat = "\n".join(text["text"] for text in slack_texts(slack.compose(subject)))
    for text in (chat, messages.plain_text(subject)):
        assert "db ran out of connections" in text and runbook in text
        assert f"1. See who holds them:\n{samples.command('db')}\n2. Raise" in text
    assert "db ran out of connections" in grafana(subject)["text"]
    body = webhook(subject)
    assert (body["runbook"], body["incident"]["report"]["causes"][0]["diagnosis"]["kind"]) == (
        runbook,
        "limit",
    )
    assert webhook(diagnosed(incident, runbook="javascript:alert(1)"))["runbook"] is None


def test_a_command_is_sent_as_it_is_or_not_at_all(incident):
    text = messages.plain_text(diagnosed(incident, "@here"))
    assert "kubectl" not in text and "@" not in text and "The command is on the incident's page" in text


def test_a_hidden_label_is_hidden_in_a_check_too(incident):
    plain, check = incident(), """Ask: `promtool query instant 'up{email="ann@example.com"}'`."""
    alerts = [replace(plain.alerts[0], labels={"email": "ann@example.com"})]
    told = redacted(replace(plain, report=samples.diagnosed(checks=[check]), alerts=alerts), STRICT)
    text = json.dumps(slack.compose(notice(told)))
    assert "promtool" in text and "ann@" not in text


@pytest.mark.parametrize("label", ["<!channel>", "<@U123> & <https://x.example|*click*>", "@here"])
def test_labels_ping_nobody(incident, label):
    body = slack.compose(notice(incident(label, alert=label), previous=label))
    assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)", json.dumps(body))
    assert {text["type"] for text in slack_texts(body)} == {"plain_text"}
    assert not body["mrkdwn"] and "link_names" not in body


@pytest.mark.parametrize("character", ["x", "&", "🔥", "\x00", " "])
@pytest.mark.parametrize("cause", [True, False])
def test_slack_limits_hold_after_escaping(incident, character, cause):
    long = character * 9000
    subject = incident(long if cause else None, alert=long)
    subject = replace(subject, report=replace(subject.report, notes=["a" + long] * 9))
    header, *others = slack_texts(slack.compose(notice(subject)))
    for text, limit in [(header["text"], 150), *((other["text"], 3000) for other in others)]:
        assert text.strip() and len(text.encode("utf-16-le")) <= 2 * limit
        assert not re.search(r"&(?!amp;|lt;|gt;)", text)


def test_grafana_shows_markup_as_text(incident):
    body = grafana(notice(incident("<img src=x>", alert="<b>")))
    assert "<" not in body["text"] and "&lt;img src=x&gt;" in body["text"]


def test_grafana_tags_stay_within_its_limits(incident):
    subject = notice(incident("a::b" + "c" * 500))
    assert grafana(subject)["tags"][1] == "cause:a_b" + "c" * 97
    assert grafana(subject, tags=["t" * 90] * 5)["tags"] == ["t" * 90] * 5


def test_the_webhook_carries_the_report_without_its_charts(incident):
    body = webhook(notice(incident(), link=LINK))
    assert (body["url"], body["incident"]["report"]["charts"]) == (LINK, {})
    assert body["incident"]["report"]["causes"][0]["evidence"][0]["current"] == 0.9
