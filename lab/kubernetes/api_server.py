"""A real API server on etcd. On its own it needs no root, and no controller acts on its objects."""

import json
import secrets
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import requests

from lab.kubernetes import network
from lab.process import Server, free_address, wait_for
from lab.programs import find
from lab.rig.sandbox import run
from lab.servers import write_yaml

Manifest = dict[str, Any]


class ApiServer:
    """Runs until `running` is closed. The user `admin` may do anything, and `guest` only what is granted."""

    def __init__(self, running: ExitStack, folder: Path, address: str, flags: Sequence[str] = ()) -> None:
        self._running, self.folder, self.url = running, folder, f"https://{address}"
        self.certificate, self.accounts_key = folder / "pki/apiserver.crt", folder / "accounts.key"
        self._tokens = {user: secrets.token_hex(16) for user in ("admin", "guest")}
        self.kubeconfig, self.etcd = self.kubeconfig_of("admin"), free_address()
        users = f"{self._tokens['admin']},admin,1,system:masters\n{self._tokens['guest']},guest,2\n"
        (folder / "tokens.csv").write_text(users)
        run("openssl", "genrsa", "-out", self.accounts_key, 2048)
        urls = [f"--{use}-client-urls=http://{self.etcd}" for use in ("listen", "advertise")]
        self.start(
            "etcd", self.etcd, *urls, f"--listen-peer-urls=http://{free_address()}", "--unsafe-no-fsync"
        )
        host, port = address.split(":")
        self.start(
            "kube-apiserver",
            address,
            f"--etcd-servers=http://{self.etcd}",
            "--watch-cache=false",  # the cache needs reports of progress, which this etcd does not send
            "--cert-dir=pki",
            f"--bind-address={host}",
            f"--advertise-address={host}",
            f"--secure-port={port}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.accounts_key}",
            f"--service-account-signing-key-file={self.accounts_key}",
            f"--service-cluster-ip-range={network.SERVICES}",
            *flags,
        )
        wait_for(lambda: self.get("/readyz").ok, "the API server", seconds=180)

    def kubectl(self, *arguments: object, input: str | None = None) -> str:
        command = [find("kubectl"), f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'cache'}"]
        done = subprocess.run([*command, *map(str, arguments)], input=input, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"kubectl {' '.join(map(str, arguments))} failed:\n{done.stderr}")
        return done.stdout

    def apply(self, *manifests: Manifest) -> None:
        whole = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
        self.kubectl("apply", "--server-side", "--force-conflicts", "--validate=false", "-f-", input=whole)

    def get(self, path: str, stream: bool = False) -> requests.Response:
        headers, trusted = {"Authorization": f"Bearer {self._tokens['admin']}"}, str(self.certificate)
        return requests.get(
            self.url + path, headers=headers, verify=trusted, stream=stream, timeout=(10, None)
        )

    def kubeconfig_of(self, user: str) -> Path:
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": self._tokens[user]}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
            "current-context": "lab",
        }
        return write_yaml(self.folder / f"{user}.kubeconfig", config)

    def start(self, program: str, address: str, *arguments: str) -> None:
        server = Server(
            [find(program), *arguments], address, None, self.folder / f"{program}.log", {}, self.folder
        )
        server.start()
        self._running.callback(server.process.wait)
        self._running.callback(server.process.kill)  # the API server would wait a minute for its watchers


def alone(running: ExitStack, folder: Path) -> ApiServer:
    flags = "--endpoint-reconciler-type=none", "--disable-admission-plugins=ServiceAccount"
    return ApiServer(running, folder, free_address(), flags)
