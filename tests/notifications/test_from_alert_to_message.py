"""A real Prometheus, Alertmanager and daemon, with the template that the manual gives."""

import re
import time

import numpy as np
import requests
import yaml

from lab import servers
from lab.daemon import daemon
from lab.process import free_address, wait_for
from tests.notifications.conftest import MANUAL
from tests.notifications.stand_ins import PagerDuty, Slack


def history():
    times, random = int(time.time()) - 15 * np.arange(100)[::-1], np.random.default_rng(0)
    for name in ("web", "orders", "db"):
        cores = random.uniform(0.18, 0.22, 100) + 0.7 * (name == "orders") * (times > times[-1] - 200)
        series = f'container_cpu_usage_seconds_total{{namespace="shop",pod="{name}-0",container="app"}}'
        yield series, zip(times.tolist(), np.cumsum(15 * cores).tolist(), strict=True)


def test_the_alerts_link_and_the_daemons_message_lead_to_one_incident(start, receiver):
    page, chat, address = receiver(), receiver(), free_address()
    chat.usual = (503, {}, "")
    agent = start(
        daemon,
        prometheus=start(servers.prometheus, history=dict(history())).url,
        address=address,
        config={"notifications": {"public_url": f"http://{address}", "slack": {"url": chat.url}}},
    )
    example = yaml.safe_load(re.search(r"```yaml\n(slack_configs:.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    text = example["slack_configs"][0]["text"].replace("https://rca.example.com", agent.url)
    both = {
        "name": "both",
        "slack_configs": [{"api_url": page.url, "text": text}],
        "webhook_configs": [{"url": f"{agent.url}/api/v1/alerts"}],
    }
    config = {"route": {"receiver": "both", "group_wait": "0s"}, "receivers": [both]}
    alertmanager = start(servers.alertmanager, config=config)

    alert = {"labels": {"alertname": "<!channel>", "namespace": "shop"}}
    requests.post(f"{alertmanager.url}/api/v2/alerts", json=[alert], timeout=30).raise_for_status()
    wait_for(lambda: page.posts and chat.posts, "the page and a first attempt at the message", 120)
    agent.stop()
    chat.usual, chat.requests = (200, {}, "ok"), []
    agent.start()
    message = wait_for(lambda: chat.posts, "the message after the restart", 120)[0].body

    assert message["text"].startswith("orders is")
    assert message["blocks"][0]["text"]["text"] == "&lt;!channel&gt;"
    link = re.match(r"<(.*)\|", page.posts[0].body["attachments"][0]["text"])[1]
    incident = requests.get(link, timeout=30)
    assert incident.ok and "orders" in incident.text
    assert message["blocks"][-1]["text"]["text"] == f"<{incident.url}|Open the incident>"


def test_the_incident_that_alertmanager_pages_by_another_route_gets_a_note_and_no_second_page(start):
    with PagerDuty() as pagerduty, Slack() as slack:
        notifications = {"pagerduty": pagerduty.settings(), "slack": slack.settings(), "retry_after": 0.2}
        source = start(servers.prometheus, history=dict(history()))
        agent = start(daemon, prometheus=source.url, config={"notifications": notifications})
        pager = {"routing_key": "k" * 32, "url": f"{pagerduty.url}/v2/enqueue"}
        routes = [
            {"receiver": "rca", "matchers": ['cluster="eu"'], "group_by": ["namespace"], "continue": True},
            {"receiver": "pager", "group_by": ["alertname", "cluster"], "group_wait": "3s"},
        ]
        config = {
            "route": {"receiver": "pager", "group_wait": "0s", "routes": routes},
            "receivers": [
                {"name": "rca", "webhook_configs": [{"url": f"{agent.url}/api/v1/alerts"}]},
                {"name": "pager", "pagerduty_configs": [pager]},
            ],
        }
        alertmanager = start(servers.alertmanager, config=config)

        labels = {"alertname": "Slow", "namespace": "shop", "path": "/a = b"}
        alerts = [{"labels": labels | {"cluster": cluster}} for cluster in ("us", "eu")]
        requests.post(f"{alertmanager.url}/api/v2/alerts", json=alerts, timeout=30).raise_for_status()
        wait_for(
            lambda: pagerduty.notes() and len(pagerduty.incidents) == 2 and slack.messages, "a note", 120
        )
        agent.stop()

    ((id, (note,)),) = pagerduty.notes().items()
    assert "cluster = eu" in pagerduty.incidents[id].alerts[0]["body"]["details"]["firing"]
    assert note.startswith("rca-agent, on Slow:\norders is")
    assert [post.path for post in pagerduty.posts if post.headers["User-Agent"] == "rca-agent"] == [
        f"/incidents/{id}/notes"
    ]
    assert slack.threads()[0][0]["text"].startswith("orders is")
