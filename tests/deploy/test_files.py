"""Each file of deploy/ passes the validator of the program that reads it, and agrees with the others."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from lab.programs import find
from rca_agent.config import load_config

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
RULES = DEPLOY / "prometheus/rules.yml"
ROUTE = DEPLOY / "alertmanager/alertmanager.yml"
CHART = DEPLOY / "helm/rca-agent"
UNIT = DEPLOY / "systemd/rca-agent.service"
REQUIRED = ["--set", "image.repository=example/rca-agent", "--set", "prometheus=http://prometheus:9090"]


def run(program, *arguments, **environment):
    return subprocess.run(
        [find(program), *arguments], capture_output=True, text=True, env=os.environ | environment, timeout=120
    )


def passes(program, *arguments, **environment):
    result = run(program, *arguments, **environment)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def rendered(*options):
    text = passes("helm", "template", "rca-agent", CHART, *REQUIRED, *options)
    return {each["kind"]: each for each in yaml.safe_load_all(text)}


def pod_specs(*options):
    """The daemon's, and one of Dask's."""
    objects = rendered("--set=dask.workers=1", *options)
    return [objects[kind]["spec"]["template"]["spec"] for kind in ("StatefulSet", "Deployment")]


def compose(**environment):
    return run(
        "docker-compose", "-f", DEPLOY / "compose/compose.yaml", "config", "--format=json", **environment
    )


def test_rules_fire_on_trouble_and_only_then():
    passes("promtool", "check", "rules", "--lint-fatal", RULES, DEPLOY / "compose/host-rules.yml")
    passes("promtool", "test", "rules", Path(__file__).with_name("rules_test.yml"))


@pytest.mark.parametrize(
    ("alert", "receivers"), [("HighLatency", "rca-agent,pager"), ("RcaAgentDown", "pager")]
)
def test_the_route_never_swallows_a_page(alert, receivers):
    passes("amtool", "check-config", ROUTE)
    answer = passes("amtool", "config", "routes", "test", f"--config.file={ROUTE}", f"alertname={alert}")
    assert answer.strip() == receivers


def test_compose_mounts_what_prometheus_reads_and_publishes_only_on_loopback():
    result = compose(RCA_AGENT_TOKEN="secret")
    assert result.returncode == 0, result.stderr
    services = json.loads(result.stdout)["services"]
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {"127.0.0.1"}
    build = services["rca-agent"]["build"]
    assert Path(build["context"], build["dockerfile"]).is_file()

    binds = [each for each in services["prometheus"]["volumes"] if each["type"] == "bind"]
    mounted = {Path(each["target"]).name: Path(each["source"]) for each in binds}
    assert all(source.is_file() for source in mounted.values())
    passes("promtool", "check", "config", "--syntax-only", mounted["prometheus.yml"])
    config = yaml.safe_load(mounted["prometheus.yml"].read_text())
    assert set(config["rule_files"]) <= set(mounted)
    for job in [*config["scrape_configs"], *config["alerting"]["alertmanagers"]]:
        assert job["static_configs"][0]["targets"][0].partition(":")[0] in services


@pytest.mark.parametrize(("service", "role"), [("alertmanager", "SEND"), ("prometheus", "READ")])
def test_compose_gives_each_its_own_token_if_there_is_one(service, role):
    own = f"RCA_AGENT_{role}_TOKEN"
    for value, variable in (("narrow", own), ("", "RCA_AGENT_TOKEN")):
        stack = json.loads(compose(RCA_AGENT_TOKEN="secret", **{own: value}).stdout)
        [secret] = stack["services"][service]["secrets"]
        assert stack["secrets"][secret["source"]]["environment"] == variable
        assert Path(secret["target"]).name == "rca_agent_token"
        assert stack["services"]["rca-agent"]["environment"][own] == value


def test_the_chart_makes_three_tokens_and_is_scraped_with_the_one_for_reading():
    objects = rendered("--set=serviceMonitor.enabled=true")
    [container] = objects["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    keys = {each["name"]: each["valueFrom"]["secretKeyRef"]["key"] for each in container["env"]}
    assert len({objects["Secret"]["data"][key] for key in keys.values()}) == 3
    [endpoint] = objects["ServiceMonitor"]["spec"]["endpoints"]
    assert endpoint["authorization"]["credentials"]["key"] == keys["RCA_AGENT_READ_TOKEN"]


def test_compose_asks_for_no_mount_propagation_which_docker_desktop_refuses():
    services = json.loads(compose(RCA_AGENT_TOKEN="secret").stdout)["services"]
    binds = [each for one in services.values() for each in one["volumes"] if each["type"] == "bind"]
    assert {each.get("bind", {}).get("propagation") for each in binds} == {None}


def test_compose_refuses_to_start_without_a_token():
    result = compose(RCA_AGENT_TOKEN="")
    assert result.returncode != 0 and "RCA_AGENT_TOKEN" in result.stderr


def test_the_chart_lints_and_has_the_version_of_the_package():
    passes("helm", "lint", "--strict", CHART, *REQUIRED)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


@pytest.mark.parametrize("setting", ["image.repository", "prometheus"])
def test_the_chart_names_a_missing_value(setting):
    result = run("helm", "template", CHART, *REQUIRED, "--set", f"{setting}=")
    assert result.returncode != 0 and f"--set {setting}=" in result.stderr


def test_the_charts_settings_load_and_fit_its_limits(tmp_path):
    objects = rendered()
    assert set(objects) == {"ConfigMap", "Secret", "Service", "StatefulSet"}
    (tmp_path / "config.yaml").write_text(objects["ConfigMap"]["data"]["config.yaml"])
    daemon = load_config(tmp_path / "config.yaml").daemon
    workload = objects["StatefulSet"]["spec"]
    [container] = workload["template"]["spec"]["containers"]
    volume = workload["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"]
    assert daemon.budget.memory <= int(container["resources"]["limits"]["memory"].removesuffix("Gi")) * 2**30
    assert (
        daemon.retention.size + daemon.retention.cases_limit < 0.75 * int(volume.removesuffix("Gi")) * 2**30
    )
    assert objects["Service"]["spec"]["selector"] == workload["template"]["metadata"]["labels"]


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ([], {"runAsUser": 10001, "runAsGroup": 10001, "fsGroup": 10001}),
        (["--api-versions=security.openshift.io/v1"], {}),
        (
            ["--set=podSecurityContext.runAsUser=1000680000,podSecurityContext.runAsGroup=0"],
            {"runAsUser": 1000680000, "runAsGroup": 0, "fsGroup": 10001},
        ),
    ],
)
def test_the_user_is_fixed_unless_openshift_assigns_one(options, ids):
    for pod in pod_specs(*options):
        assert pod["securityContext"] == ids | {
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        }


def test_a_created_account_is_annotated_and_is_the_daemons_alone():
    options = "--set=serviceAccount.create=true,serviceAccount.annotations.role=reader"
    account = rendered(options)["ServiceAccount"]["metadata"]
    daemon, dask = pod_specs(options)
    assert account["annotations"] == {"role": "reader"}
    assert daemon["serviceAccountName"] == account["name"] == "rca-agent"
    assert "serviceAccountName" not in dask
    assert daemon["automountServiceAccountToken"] is False


def test_annotations_are_strings_and_a_change_to_them_makes_a_new_pod():
    before, after = (
        rendered("--set=serviceAccount.create=true", f"--set-json=serviceAccount.annotations={values}")
        for values in ('{"on": true, "id": 123456789012}', '{"on": false, "id": 123456789012}')
    )
    assert before["ServiceAccount"]["metadata"]["annotations"] == {"on": "true", "id": "123456789012"}
    assert before["StatefulSet"]["spec"]["template"] != after["StatefulSet"]["spec"]["template"]


def test_an_upgrade_keeps_the_volumes_size_and_refuses_another_with_the_remedy(tmp_path):
    # `lookup` finds nothing without a cluster, so a copy of the chart is handed its answer.
    helpers = shutil.copytree(CHART, tmp_path / "chart") / "templates/_helpers.tpl"
    live = {"spec": {"volumeClaimTemplates": [{"spec": {"resources": {"requests": {"storage": "1536Mi"}}}}]}}
    helpers.write_text(re.sub(r"\(lookup [^)]*\)", f"(fromJson `{json.dumps(live)}`)", helpers.read_text()))
    upgrade = "helm", "template", "rca-agent", tmp_path / "chart", "--namespace=monitoring", *REQUIRED
    for same in ("", "1536Mi", "1.5Gi", "1610612736"):
        assert 'storage: "1536Mi"' in passes(*upgrade, f"--set=storage.size={same}")
    refusal = run(*upgrade, "--set=storage.size=8Gi").stderr
    [remedy] = re.findall(r"kubectl .* patch pvc .*'", refusal)
    assert remedy.replace(":", ": ") in (ROOT / "docs/how-to/kubernetes.md").read_text()
    assert "--set storage.size=1536Mi" in refusal


def test_an_existing_account_is_used_and_its_token_mounted_on_request():
    options = "--set=serviceAccount.name=mine,serviceAccount.mountToken=true"
    daemon, dask = pod_specs(options)
    assert "ServiceAccount" not in rendered(options)
    assert daemon["serviceAccountName"] == "mine"
    assert (daemon["automountServiceAccountToken"], dask["automountServiceAccountToken"]) == (True, False)


def test_annotations_for_no_account_are_refused():
    result = run("helm", "template", CHART, *REQUIRED, "--set=serviceAccount.annotations.role=reader")
    assert result.returncode != 0 and "--set serviceAccount.create=true" in result.stderr


def test_the_values_of_an_earlier_chart_are_enough():
    """`helm upgrade --reuse-values` leaves out the defaults of values that are new."""
    assert pod_specs("--set=serviceAccount=null,podSecurityContext=null") == pod_specs()


def test_the_operators_objects_carry_the_token_and_the_rules():
    objects = rendered(
        "--set=serviceMonitor.enabled=true,serviceMonitor.labels.release=stack,tokenSecret=mine",
        f"--set-file=prometheusRule.rules={RULES}",
    )
    monitor = objects["ServiceMonitor"]
    assert "Secret" not in objects
    assert monitor["metadata"]["labels"]["release"] == "stack"
    assert monitor["spec"]["selector"]["matchLabels"] == objects["Service"]["metadata"]["labels"]
    assert monitor["spec"]["endpoints"][0]["authorization"]["credentials"] == {"name": "mine", "key": "token"}
    assert objects["PrometheusRule"]["spec"] == yaml.safe_load(RULES.read_text())


def test_dask_is_found_by_the_daemon_and_closed_to_others():
    text = passes("helm", "template", "rca-agent", CHART, *REQUIRED, "--set=dask.workers=3")
    objects = {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text)}
    pods = {
        name: each["spec"]["template"]
        for (_, name), each in objects.items()
        if "template" in each.get("spec", {})
    }

    def selected(selector):
        return {name for name, pod in pods.items() if selector.items() <= pod["metadata"]["labels"].items()}

    address = yaml.safe_load(objects["ConfigMap", "rca-agent"]["data"]["config.yaml"])["cluster"]["scheduler"]
    assert address == "tcp://rca-agent-scheduler:8786"
    assert address in pods["rca-agent-worker"]["spec"]["containers"][0]["args"]
    assert objects["Deployment", "rca-agent-worker"]["spec"]["replicas"] == 3
    for name in ("rca-agent", "rca-agent-scheduler"):
        assert selected(objects["Service", name]["spec"]["selector"]) == {name}
    policy = objects["NetworkPolicy", "rca-agent"]["spec"]
    assert selected(policy["podSelector"]["matchLabels"]) == {"rca-agent-scheduler", "rca-agent-worker"}
    [rule] = policy["ingress"]
    assert set().union(*(selected(peer["podSelector"]["matchLabels"]) for peer in rule["from"])) == set(pods)


def test_probes_follow_the_daemon_to_https():
    objects = rendered("--set=config.daemon.tls_cert_file=/tls/crt,config.daemon.tls_key_file=/tls/key")
    [container] = objects["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    assert {
        container[f"{kind}Probe"]["httpGet"]["scheme"] for kind in ("startup", "liveness", "readiness")
    } == {"HTTPS"}


def test_the_systemd_unit_is_valid_and_hardened(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/rca-agent/bin", str(Path(sys.executable).parent)))
    result = run("systemd-analyze", "verify", unit)
    assert result.returncode == 0 and UNIT.name not in result.stderr  # an unknown key is only a warning
    passes("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
