"""What each token allows, and when a proxy's word for a person counts."""

import re

import pytest
from pydantic import ValidationError
from starlette.testclient import TestClient

from benchmarks.daemon_rig import alert
from connectors.errors import InputError
from rca_agent.config.daemon import ProxySettings
from rca_agent.daemon.interfaces.http import api, create_app
from rca_agent.daemon.interfaces.http.admin import admin_routes
from rca_agent.daemon.interfaces.http.views import Views
from rca_agent.daemon.interfaces.ui import router

PROXY = {"user_header": "X-Forwarded-Email", "addresses": ["10.1.2.0/28", "::1"]}
ANN = ("X-Forwarded-Email", "ann@example.com")
FEEDBACK = "/api/v1/incidents/1/feedback"


@pytest.fixture
def team(rig, monkeypatch, tmp_path):
    (tmp_path / "send").write_text("send\n")
    monkeypatch.setenv("RCA_AGENT_TOKEN", "full")
    monkeypatch.setenv("RCA_AGENT_READ_TOKEN", "read")
    rig.start(send_token_file=tmp_path / "send", proxy=PROXY).send(alert(rig.clock.now, service="s0"))
    return rig


def client(rig, *headers, peer="192.0.2.1", host="localhost"):
    """In this process: the addresses are only what the daemon is told."""
    made = TestClient(create_app(rig.service), f"http://{host}", follow_redirects=False, client=(peer, 1))
    made.headers = [*made.headers.items(), *headers]
    return made


def bearer(token):
    return "Authorization", f"Bearer {token}"


def test_each_token_opens_its_own_routes_and_no_others(team):
    service = team.service
    routers = api.alert_routes(service), api.api_routes(service, Views(service))
    routes = {
        (method, re.sub("{.*?}", "1", route.path))
        for each in (*routers, admin_routes(service, None), router(service))
        for route in each.routes
        for method in route.methods
        if route.path not in ("/-/healthy", "/-/ready")
    }

    def allowed(token):
        asker = client(team, bearer(token))
        return {route for route in routes if asker.request(*route).status_code not in (401, 403)}

    assert allowed("full") == routes
    assert allowed("send") == {
        ("POST", "/api/v1/alerts"),
        ("PUT", "/api/v1/alerts"),
        ("POST", "/api/v1/changes"),
    }
    questions = {("POST", path) for path in ("/api/v1/analyze", "/why", "/graph")}
    assert allowed("read") == {route for route in routes if route[0] == "GET"} | questions
    refused = client(team, bearer("send")).post("/mcp")
    assert refused.status_code == 403 and "can only send" in refused.json()["error"]


def test_any_token_closes_the_daemon_and_no_two_may_be_alike(rig, monkeypatch):
    monkeypatch.setenv("RCA_AGENT_SEND_TOKEN", "sesame")
    assert client(rig.start()).get("/api/v1/incidents").status_code == 401
    monkeypatch.setenv("RCA_AGENT_TOKEN", "sesame")
    with pytest.raises(InputError, match="are the same"):
        rig.start()


def test_the_proxy_signs_a_person_in_and_names_them(team):
    for peer, name in (("10.1.2.3", "ann@example.com"), ("::1", "Zoë")):
        person = client(team, (ANN[0], name.encode()), bearer("the-proxys-own"), peer=peer)
        assert person.post(FEEDBACK, json={"cause": peer}).json()["confirmed_by"] == name
    assert person.post(FEEDBACK, json={"cause": None}).json()["confirmed_by"] is None


@pytest.mark.parametrize(
    ("headers", "place", "status"),
    [
        ([ANN], {"peer": "10.1.2.16"}, 401),
        ([ANN, ("X-Forwarded-For", "10.1.2.3")], {"peer": "10.1.2.16"}, 401),
        ([], {}, 401),
        ([(ANN[0], " ")], {}, 401),
        ([ANN, (ANN[0], "bob@example.com")], {}, 401),
        ([ANN], {"host": "rebound.example"}, 403),
        ([ANN, bearer("read")], {}, 403),
    ],
)
def test_when_the_header_lets_nobody_in(team, headers, place, status):
    asker = client(team, *headers, **{"peer": "10.1.2.3"} | place)
    assert asker.post(FEEDBACK, json={"cause": "db"}).status_code == status


def test_by_default_the_header_means_nothing(rig):
    rig.send(alert(rig.clock.now, service="s0"))
    told = client(rig, ANN, peer="127.0.0.1").post(FEEDBACK, json={"cause": "db"}).json()
    assert (told["confirmed_cause"], told["confirmed_by"]) == ("db", None)
    with pytest.raises(ValidationError, match="both user_header and addresses"):
        ProxySettings(user_header=ANN[0])
