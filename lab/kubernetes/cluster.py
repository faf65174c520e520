"""The control plane and two nodes in two zones."""

from collections.abc import Mapping
from pathlib import Path

from lab.kubernetes import cgroups, images, network
from lab.kubernetes.api_server import ApiServer
from lab.kubernetes.node import Node
from lab.process import wait_for
from lab.rig.monitoring import VOLUMES
from lab.rig.sandbox import SCRATCH, mount_volume, run
from lab.rig.site import Site


class Cluster(ApiServer):
    """A cluster inside the sandbox, from where pods and Services can be reached by their addresses."""

    def __init__(self, site: Site) -> None:
        cgroups.require()
        network.start()
        run("mount", "--make-rshared", SCRATCH)  # so that nodes see the volumes that are mounted later
        flags = ["--kubelet-preferred-address-types=InternalIP"]
        super().__init__(site, SCRATCH / "control-plane", f"{network.CONTROL_PLANE}:6443", flags)
        self._start_controllers()
        self.nodes = [Node(site, number, self.kubeconfig) for number in (1, 2)]
        for node in self.nodes:
            node.wait_until_up()
        self.add_images({images.PAUSE: {"Entrypoint": ["/busybox", "sleep", "inf"]}})
        wait_for(lambda: len(self.get("/api/v1/nodes").json()["items"]) == len(self.nodes), "the nodes")
        for node in self.nodes:
            self.kubectl("label", "node", node.name, f"topology.kubernetes.io/zone={node.zone}")
        self.kubectl("wait", "--for=condition=Ready", "nodes", "--all", "--timeout=120s")

    def import_image(self, archive: Path) -> None:
        for node in self.nodes:
            node.import_image(archive)

    def add_images(self, settings: Mapping[str, Mapping[str, object]]) -> None:
        self.import_image(images.write_archive(self.folder / "images.tar", settings))

    def add_volume(self, name: str, megabytes: int) -> None:
        """Add a PersistentVolume in the first node's memory, for a claim that names no storage class."""
        folder = mount_volume(VOLUMES / name, megabytes)
        folder.chmod(0o755)  # as a new disk is
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [self.nodes[0].name]}
        spec = {
            "capacity": {"storage": f"{megabytes}Mi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": str(folder)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        }
        self.apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})

    def _start_controllers(self) -> None:
        client = f"--kubeconfig={self.kubeconfig}", "--leader-elect=false"
        self.start("kube-scheduler", "127.0.0.1:10259", *client)
        self.start(
            "kube-controller-manager",
            "127.0.0.1:10257",
            *client,
            f"--service-account-private-key-file={self.accounts_key}",
            f"--root-ca-file={self.certificate}",
            "--flex-volume-plugin-dir=plugins",
            "--node-monitor-grace-period=15s",  # time is compressed
        )
