"""`python -m tests.deploy.live_cluster IMAGE FOLDER`: the chart meets a fault in the lab's cluster.

It is a program because a cluster needs namespaces of its own. It leaves `live.json`.
"""

import base64
import json
import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

import requests

from lab import image
from lab.experiment import plan
from lab.kubernetes.cluster import Cluster
from lab.kubernetes.network import CONTROL_PLANE
from lab.process import wait_for
from lab.rig import sandbox
from lab.rig.monitoring import Monitoring
from lab.rig.site import Site, write
from lab.stacks import kubernetes

DEPLOY = Path(__file__).parents[2] / "deploy"
NAME, NAMESPACE = "rca-agent", "monitoring"
FAULT, SYMPTOM = "bad_image", "HighLatency"
QUIET_SECONDS = 70


class Release:
    def __init__(self, cluster):
        self.cluster = cluster

    def kubectl(self, *arguments):
        return self.cluster.kubectl(f"--namespace={NAMESPACE}", *arguments)

    def helm(self, verb, *settings):
        required = f"image.repository={image.REPOSITORY}", f"image.tag={image.TAG}"
        values = ",".join([*required, f"prometheus=http://{CONTROL_PLANE}:9090", *settings])
        where = f"--kubeconfig={self.cluster.kubeconfig}", f"--namespace={NAMESPACE}"
        sandbox.run("helm", verb, NAME, DEPLOY / "helm/rca-agent", *where, f"--set={values}", "--wait")

    def field(self, resource, path):
        return self.kubectl("get", resource, f"--output=jsonpath={{{path}}}")

    def token(self, key):
        return base64.b64decode(self.field(f"secret/{NAME}", f".data.{key}")).decode()

    def pod(self):
        """Its id, once it is ready."""
        for state in ("create", "condition=Ready"):
            self.kubectl("wait", f"pod/{NAME}-0", f"--for={state}", "--timeout=180s")
        return self.field(f"pod/{NAME}-0", ".metadata.uid")


def connect(alertmanager, release):
    """With the very file that users are given, so its host name and its token's file are provided."""
    with open("/etc/hosts", "a") as hosts:
        hosts.write(f"{release.field(f'service/{NAME}', '.spec.clusterIP')} {NAME}\n")
    write("/run/secrets/rca_agent_token", release.token("send-token"))
    shutil.copy(DEPLOY / "alertmanager/alertmanager.yml", alertmanager.log.with_suffix(".yml"))
    requests.post(f"{alertmanager.url}/-/reload", timeout=60).raise_for_status()


def get(path, token):
    def ask():
        return requests.get(f"http://{NAME}:8790/api/v1/{path}", headers=headers, timeout=10)

    headers = {"Authorization": f"Bearer {token}"}
    return wait_for(ask, f"the daemon to answer {path}").json()


def known_calls(token):
    time.sleep(1)
    listed = get("dependencies", token)["dependencies"]
    return [(one["caller"], one["callee"]) for one in listed if one["basis"] != "learned"]


def incident_of_symptom(token):
    time.sleep(1)
    for incident in get("incidents?status=open", token)["incidents"]:
        if any(one["labels"]["alertname"] == SYMPTOM and one["verdict"] for one in incident["alerts"]):
            return get(f"incidents/{incident['id']}", token)
    return None


def answer(token, broken):
    """A busy machine may set off the alert before the fault does, so an answer has time to be revised."""
    deadline = time.monotonic() + 150
    while True:
        incident = wait_for(lambda: incident_of_symptom(token), f"an answer to {SYMPTOM}", 180)
        first = [cause["entity"] for cause in incident["report"]["causes"][:1]]
        if (incident["report"]["verdict"], first) == ("cause_found", [broken]) or time.monotonic() > deadline:
            return incident


def run(site, release):
    stack = kubernetes.deploy(site, release.cluster)
    monitoring = Monitoring(site, stack.rules, stack.probe, None)
    # As the manual installs it, but with an earlier chart's size, which the upgrade must keep unasked.
    release.helm("install", "storage.size=2Gi", "serviceAccount.create=true", "kubernetes.read=true")
    token, pods = release.token("read-token"), [release.pod()]
    time.sleep(QUIET_SECONDS)
    with suppress(TimeoutError):  # on a busy machine, some may never end
        wait_for(lambda: not monitoring.alerting(), "the alerts of the start to end", 45)
    connect(monitoring.alertmanager, release)
    wait_for(lambda: ("checkout", "payments") in known_calls(token), "a call that only a ConfigMap names")

    [fault] = plan.chosen(stack, [FAULT])[0].faults
    with fault.happen(1):
        incident = answer(token, fault.entity)
    # Else Alertmanager could open the incident anew in a daemon that had lost it.
    monitoring.alertmanager.stop()
    same = f"incidents/{incident['id']}?revision={incident['revision']}"

    release.helm("upgrade")  # to the chart's defaults, which do not read the cluster
    pods.append(release.pod())
    upgraded = get(same, token)
    release.kubectl("delete", f"pod/{NAME}-0")
    pods.append(release.pod())
    return {"broken": fault.entity, "pods": pods, "incidents": [incident, upgraded, get(same, token)]}


def main(archive, folder):
    sandbox.enter()
    home = sandbox.SCRATCH / "home"  # Helm's caches must end with the run
    home.mkdir()
    os.environ.update(HOME=str(home), KUBECACHEDIR=str(home / "cache"))
    with Site() as site:
        cluster = Cluster(site)
        cluster.nodes[0].import_image(archive)  # the volume keeps the pod there
        cluster.add_volume(NAME, megabytes=2048)
        cluster.kubectl("create", "namespace", NAMESPACE)
        cluster.kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")
        release = Release(cluster)
        try:
            (folder / "live.json").write_text(json.dumps(run(site, release)))
        except Exception:
            print(cluster.kubectl("get", "pods", "--all-namespaces"), release.kubectl("get", "events"))
            print(release.kubectl("logs", f"--selector=app.kubernetes.io/name={NAME}", "--tail=50"))
            raise


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
