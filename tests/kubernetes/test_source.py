"""The source against a real API server."""

import json
import re
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

import pytest
import yaml

from connectors.context import Context, SeriesInfo
from connectors.errors import InputError
from connectors.kubernetes import api, connection
from connectors.kubernetes.settings import KubernetesSettings
from connectors.kubernetes.source import Kubernetes
from lab import servers
from lab.kubernetes.api_server import alone
from lab.process import free_address, wait_for
from lab.rig.sandbox import run
from rca_agent import analyze
from rca_agent.config import load_config
from rca_agent.daemon.service import Service
from rca_agent.report.render import render
from tests.deploy.test_files import CHART, REQUIRED, passes
from tests.kubernetes.manifests import (
    config_map,
    deployment,
    endpoint_slice,
    owned,
    reading,
    resource,
    service,
)
from tests.prometheus.tools import History
from tests.ranking import shop as examples


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ExitStack() as running:
        yield alone(running, tmp_path_factory.mktemp("kubernetes"))


@pytest.fixture
def shop(server, request):
    """A namespace of its own, in which web calls db."""
    name = re.sub(r"[\W_]", "-", request.node.name.lower())[5:45].strip("-")
    server.apply(
        resource("Namespace", name, None),
        deployment("web", name, **reading("web")),
        config_map("web", name, DB="db:80"),
        deployment("db", name),
        service("db", name),
    )
    return name


@pytest.fixture
def follow(server):
    def started(user="admin", kind=Kubernetes, **settings):
        source = kind(KubernetesSettings(kubeconfig=server.kubeconfig_of(user), **settings))
        running.callback(source.stop)
        source.start()
        assert source.wait(60)
        return source

    with ExitStack() as running:
        yield started


def known(source, namespace):
    series = {name: SeriesInfo(entity=f"{namespace}/{name}") for name in ("web", "db")}
    return source.state.added_to(Context(series=series), 0, time.time())


def details(source, namespace):
    return {change.detail for change in known(source, namespace).changes}


def test_changes_arrive_as_they_are_made(server, shop, follow):
    source = follow(namespaces=[shop])
    assert known(source, shop).calls == ((f"{shop}/web", f"{shop}/db"),)
    assert details(source, shop) == set()

    limited = {"resources": {"limits": {"cpu": "5m"}}}
    server.apply(config_map("web", shop, DB="bd:80"), service("db", shop, "none"))
    server.apply(deployment("web", shop, image="web:2", **limited, **reading("web")))

    wait_for(lambda: len(details(source, shop)) >= 3, "three changes")
    assert details(source, shop) == {
        "ConfigMap web: DB changed",
        "Service db: selector from app=db to app=none",
        "image from web:1 to web:2, cpu limit from none to 5m",
    }
    assert source.failures() == []


@pytest.mark.parametrize(
    ("edit", "faulty", "shown"),
    [
        (partial(config_map, "web", DB="bd:80"), "web", "ConfigMap web: DB changed"),
        (partial(deployment, "db", image="db:2"), "db", "image from db:1 to db:2"),
        (partial(deployment, "db", resources={"limits": {"cpu": "5m"}}), "db", "cpu limit from none to 5m"),
        (partial(service, "db", app="none"), "db", "selector from app=db to app=none"),
    ],
    ids=["config", "image", "limit", "selector"],
)
def test_an_answer_shows_what_changed(server, shop, follow, edit, faulty, shown):
    source = follow(namespaces=[shop])
    server.apply(edit(shop))
    [change] = wait_for(lambda: known(source, shop).changes, "the change")
    frame = examples.shop((faulty,))
    frame.index += round(change.time) + 5 - frame.index[-examples.FAULT_ROWS]

    report = analyze(frame, examples.TARGET, context=replace(known(source, shop), series={}))

    assert report.causes[0].entity == faulty and shown in " ".join(render(report, "text").split())


@pytest.mark.parametrize("deleted", [False, True])
def test_a_service_that_loses_its_last_pod_is_a_change_of_that_pods_workload(server, shop, follow, deleted):
    name = f"db-{int(deleted)}"
    server.apply(service(name, shop, "db"), endpoint_slice(name, shop, name, "db-0"))
    source = follow(namespaces=[shop])

    if deleted:
        server.kubectl("delete", "endpointslice", name, f"--namespace={shop}")
    else:
        server.apply(endpoint_slice(name, shop, name, "db-0") | {"endpoints": None})

    [change] = wait_for(lambda: known(source, shop).changes, "the change")
    assert (change.entity, change.detail) == (f"{shop}/db", f"Service {name} has no ready pod")


def test_earlier_rollouts_and_edits_are_found_at_the_start(server, shop, follow):
    for version in (1, 2):
        pods = deployment(f"web-{version}", shop, image=f"web:{version}") | {"kind": "ReplicaSet"}
        server.apply(owned(pods, "Deployment", "web"))
        time.sleep(1.1)  # the server's times are whole seconds
    server.apply(config_map("web", shop, DB="db:80", MODE="slow"))

    assert details(follow(namespaces=[shop]), shop) == {
        "image from web:1 to web:2",
        "ConfigMap web was edited, perhaps only in its labels",
    }


def test_a_list_is_read_to_its_last_page(server, shop, follow, monkeypatch):
    monkeypatch.setattr(api, "PAGE", 2)
    server.apply(*(config_map(f"a{number}", shop) for number in range(5)))  # `web` comes after them

    assert known(follow(namespaces=[shop]), shop).calls


def test_an_expired_watch_loses_no_change(server, shop, follow):
    compacted, lists = threading.Event(), []

    class Late(Kubernetes):
        def _list(self, resource):
            lists.append(resource.plural)
            return super()._list(resource)

        def _watch(self, resource, version):
            compacted.wait(60)
            return super()._watch(resource, version)

    source = follow(kind=Late, namespaces=[shop])
    server.apply(deployment("db", shop, image="db:2"), config_map("later", shop), config_map("last", shop))
    newest = server.get("/api/v1/namespaces").json()["metadata"]["resourceVersion"]
    run("etcdctl", f"--endpoints={server.etcd}", "compact", newest)
    compacted.set()

    assert wait_for(lambda: details(source, shop), "the change") == {"image from db:1 to db:2"}
    assert lists.count("deployments") == 2 and source.failures() == []


@pytest.mark.parametrize("confined", [True, False])
def test_a_refusal_names_the_permission_until_the_charts_role_grants_it(server, shop, follow, confined):
    namespaces = [shop] * confined
    source = follow("guest", namespaces=namespaces)
    [refusal] = source.failures()
    assert "no permission to list configmaps" in refusal and ("list nodes" in refusal) != confined

    values = {"kubernetes": {"read": True}, "config": {"kubernetes": {"namespaces": namespaces}}}
    settings = [f"--set-json={key}={json.dumps(value)}" for key, value in values.items()]
    role = passes(
        "helm",
        "template",
        "r",
        CHART,
        *REQUIRED,
        *settings,
        "--set=serviceAccount.name=a",
        "-s",
        "templates/role.yaml",
    )
    for_guest = role.replace('kind: ServiceAccount\n    name: "a"', "kind: User\n    name: guest").replace(
        '    namespace: "default"\n', ""
    )
    server.kubectl("apply", "-f-", input=for_guest)
    try:
        wait_for(lambda: not source.failures(), "the role to take effect", 120)
        assert known(source, shop).calls
        with pytest.raises(RuntimeError):
            server.kubectl("auth", "can-i", "list", "secrets", "--as=guest", f"--namespace={shop}")
    finally:
        server.kubectl("delete", "-f-", input=for_guest)


def test_the_daemon_and_the_commands_get_the_calls(server, shop, start, tmp_path):
    history = History()
    for name in ("web", "db"):
        history.has("process_open_fds", job=name, namespace=shop)
    prometheus, call = start(servers.prometheus, history=history).url, [f"{shop}/web", f"{shop}/db"]
    config = load_config(None, prometheus, kubeconfig=server.kubeconfig, data_dir=tmp_path / "data")

    with closing(Service(config)) as daemon:
        daemon.investigation.kubernetes.start()
        daemon.refresh()
        wait_for(lambda: tuple(call) in daemon.context().calls, "the call")

    def command(*arguments):
        where = f"--prometheus={prometheus}", f"--kubeconfig={server.kubeconfig}"
        return subprocess.check_output([sys.executable, "-m", "rca_agent", *arguments, *where])

    command("export", tmp_path / "cases", "--id=one")
    assert call in json.loads((tmp_path / "cases/one.context.json").read_text())["calls"]
    assert call in json.loads(command("check", "--format=json"))["calls"]
    assert b"Kubernetes: 1 call, 0 pods and" in command("check")


def test_a_server_that_is_down_is_a_problem_and_stops_nothing(server, tmp_path):
    gone = tmp_path / "kubeconfig"
    gone.write_text(server.kubeconfig.read_text().replace(server.url, f"https://{free_address()}"))
    config = load_config(None, f"http://{free_address()}", kubeconfig=gone, data_dir=tmp_path / "data")

    with closing(Service(config)) as daemon:
        daemon.investigation.kubernetes.start()
        [problem] = wait_for(daemon.problems, "a problem")

    assert problem.startswith("kubernetes: https://127.0.0.1:") and "cannot be reached" in problem


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "there is no kubeconfig"),
        ("", "cannot use"),
        ("token: [hunter2", "cannot use"),
        ("a: b", "current-context"),
    ],
)
def test_a_bad_kubeconfig_is_refused_without_its_content(tmp_path, content, said):
    if content is not None:
        (tmp_path / "kubeconfig").write_text(content)
    with pytest.raises(InputError, match=said) as refusal:
        Kubernetes(KubernetesSettings(kubeconfig=tmp_path / "kubeconfig"))
    assert "hunter2" not in str(refusal.value)


def test_a_failing_plug_in_is_named_and_tried_again_and_its_words_stay_out_of_the_log(
    server, shop, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(connection, "_KEPT_SECONDS", 0.5)
    config, plug_in = yaml.safe_load(server.kubeconfig.read_text()), tmp_path / "plug-in"
    version, [user] = "client.authentication.k8s.io/v1", config["users"]
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": user["user"]})
    user["user"] = {"exec": {"apiVersion": version, "command": "sh", "args": [str(plug_in)]}}
    plug_in.write_text("echo hunter2 >&2; exit 1")
    file = servers.write_yaml(tmp_path / "kubeconfig", config)
    before, source = (
        set(threading.enumerate()),
        Kubernetes(KubernetesSettings(kubeconfig=file, namespaces=[shop])),
    )
    source.start()
    try:
        [failure] = wait_for(source.failures, "a failure")
        assert "gives no credentials" in failure and "hunter2" not in caplog.text
        plug_in.write_text(f"echo '{credential}'")
        wait_for(lambda: known(source, shop).calls and not source.failures(), "the plug-in to work")
    finally:
        source.stop()
    wait_for(lambda: set(threading.enumerate()) <= before, "the watches to end", 20)
