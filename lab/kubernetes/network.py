"""The cluster's network. The sandbox itself is the control plane, and routes between the nodes' pods."""

from lab.rig.sandbox import run

CONTROL_PLANE = "10.99.0.1"
PODS, SERVICES, DNS = "10.244.0.0/16", "10.96.0.0/24", "10.96.0.10"
_NODES = 1, 2


def start() -> None:
    run("mount", "-t", "tmpfs", "tmpfs", "/run")  # where `ip netns` keeps its names
    _ip("link add lan type bridge", f"address add {CONTROL_PLANE}/24 dev lan", "link set lan up")
    _ip("route add default dev lan", f"route add {SERVICES} via {_address(1)}")
    for number in _NODES:
        _ip(f"route add {pod_range(number)} via {_address(number)}")


def attach(name: str, number: int) -> str:
    """Create a node's network namespace, and return its address."""
    _ip(f"netns add {name}", f"link add {name} master lan up type veth peer name eth0 netns {name}")
    inside = ["link set lo up", f"address add {_address(number)}/24 dev eth0", "link set eth0 up"]
    inside += [f"route add default via {CONTROL_PLANE}"]
    inside += [f"route add {pod_range(other)} via {_address(other)}" for other in _NODES if other != number]
    _ip(*(f"-n {name} {command}" for command in inside))
    return _address(number)


def pod_range(number: int) -> str:
    return f"10.244.{number}.0/24"


def _address(number: int) -> str:
    return f"10.99.0.1{number}"


def _ip(*commands: str) -> None:
    for command in commands:
        run("ip", *command.split())
