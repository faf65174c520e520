"""A node: containerd, the kubelet, kube-proxy and node_exporter, in namespaces and cgroups of their own."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.kubernetes import cgroups, network
from lab.kubernetes.images import PAUSE
from lab.kubernetes.usage import Usage
from lab.process import Server
from lab.programs import CNI_PLUGINS, find
from lab.rig.events import repeating
from lab.rig.sandbox import SCRATCH, run
from lab.rig.site import Site, write
from lab.servers import write_yaml

_WANTED_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}
_CONTAINERD = """
version = 2
root = "{folder}/containerd"
grpc.address = "{folder}/containerd.sock"
[plugins."io.containerd.internal.v1.opt"]
path = "{folder}/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
cni = {{ bin_dir = "{plugins}", conf_dir = "{folder}/cni" }}
"""
_CPU_PERIOD = 250_000  # microseconds
_CPU_WEIGHT = 262_144  # so that other work on the machine hardly shows in a recording


class Node:
    def __init__(self, site: Site, number: int, kubeconfig: Path) -> None:
        self.name, self.zone = f"node-{number}", f"zone-{'ab'[number - 1]}"
        self.folder = SCRATCH / self.name
        self.address = network.attach(self.name, number)
        self._groups = site.enter_context(cgroups.made())
        (self._groups["cpu"] / "cpu.shares").write_text(str(_CPU_WEIGHT))
        self._configure(network.pod_range(number))
        self._usage = Usage(self._groups, self.folder / "proc")
        site.enter_context(repeating(self._usage.publish))
        self._server = self._boot(kubeconfig)
        self._server.launch()
        site.callback(self._power_off)

    def wait_until_up(self) -> None:
        self._server.wait_until_ready()

    def import_image(self, archive: Path) -> None:
        run("ctr", "--address", self.folder / "containerd.sock", "-n", "k8s.io", "images", "import", archive)

    def limit_cpu(self, cores: float) -> None:
        """Limit the CPU of all the node's pods together, so that one pod can saturate it."""
        pods = self._groups["cpu"] / "kubepods"
        (pods / "cpu.cfs_period_us").write_text(str(_CPU_PERIOD))
        (pods / "cpu.cfs_quota_us").write_text(str(round(cores * _CPU_PERIOD)))
        self._usage.cores = cores

    @contextmanager
    def losing_packets(self, share: float) -> Iterator[None]:
        """Drop a share of the packets that arrive from outside the node."""
        nft = "ip", "netns", "exec", self.name, find("nft")
        rule = f'iifname "eth0" numgen random mod 1000 <= {round(share * 999)} drop'
        hook = "type filter hook prerouting priority -300"
        run(*nft, f"table ip loss {{ chain arriving {{ {hook}; {rule}; }}; }}")
        yield
        run(*nft, "delete table ip loss")

    def _configure(self, pods: str) -> None:
        folder = self.folder
        for name, value in _WANTED_SETTINGS.items():
            write(folder / "settings" / name, f"{value}\n")
        write(folder / "containerd.toml", _CONTAINERD.format(folder=folder, pause=PAUSE, plugins=CNI_PLUGINS))
        addresses = {"type": "host-local", "subnet": pods, "routes": [{"dst": "0.0.0.0/0"}]}
        plugins = [{"type": "ptp", "ipam": addresses}]
        write(
            folder / "cni/pods.conflist",
            json.dumps({"cniVersion": "0.4.0", "name": "pods", "plugins": plugins}),
        )
        kubelet = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{folder}/containerd.sock",
            "cgroupDriver": "cgroupfs",
            "clusterDNS": [network.DNS],
            "clusterDomain": "cluster.local",
            "resolvConf": "",
            "podLogsDir": str(folder / "pods"),
            "volumePluginDir": str(folder / "plugins"),
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            # These keep it from changing the host, and from reacting to the host's state.
            "protectKernelDefaults": True,
            "oomScoreAdj": 0,
            "failSwapOn": False,
            "makeIPTablesUtilChains": False,
            "evictionHard": {"memory.available": "1Mi"},
            "imageGCHighThresholdPercent": 100,
            # Time is compressed.
            "volumeStatsAggPeriod": "3s",
            "nodeLeaseDurationSeconds": 12,
        }
        write_yaml(folder / "kubelet.yml", kubelet)

    def _boot(self, kubeconfig: Path) -> Server:
        join = "; ".join(f"echo 0 >{group}/cgroup.procs" for group in self._groups.values())
        namespaces = "--pid", "--uts", "--ipc", "--cgroup", "--mount-proc", "--propagation=slave"
        command = [
            *("sh", "-ec", f'{join}; exec "$@"', "sh", find("ip"), "netns", "exec", self.name),
            *(find("unshare"), *namespaces, "--kill-child", "bash", str(Path(__file__).with_name("boot.sh"))),
            *(self.name, self.address, str(kubeconfig), network.PODS, " ".join(cgroups.HIERARCHIES)),
        ]
        folders = [str(Path(find(program)).parent) for program in ("containerd", "runc", "kubelet", "nft")]
        # No proxy settings: an image that was not imported is simply missing.
        environment = {
            "PATH": os.pathsep.join([*folders, os.defpath]),
            "NODE_EXPORTER": find("node_exporter"),
        }
        return Server(
            command, f"{self.address}:10250", None, self.folder / "boot.log", environment, self.folder
        )

    def _power_off(self) -> None:
        self._server.process.kill()
        self._server.process.wait()
