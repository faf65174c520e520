"""Gives each run its own Linux namespaces.

Its programs keep their standard ports and host names, cannot be reached from outside, and all end with it.
"""

import os
import socket
import subprocess
import sys
from pathlib import Path

from lab.programs import MissingProgram, find

MACHINE = "host-1"
SCRATCH = Path("/srv")  # a file system in memory, inside the sandbox
_INSIDE = "LAB_SANDBOX"


def require_root() -> None:
    if os.geteuid() != 0:
        raise MissingProgram("the lab's stacks need root, for their namespaces")


def enter() -> None:
    """Execute this command again inside new namespaces. The call returns only in there."""
    if not os.environ.get(_INSIDE):
        require_root()
        namespaces = ("--net", "--uts", "--mount", "--pid", "--mount-proc", "--kill-child")
        command = [find("unshare"), *namespaces, *sys.orig_argv]
        os.execve(command[0], command, os.environ | {_INSIDE: "1"})
    socket.sethostname(MACHINE)
    run("ip", "link", "set", "lo", "up")
    run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")  # else glibc takes IPv4 to be absent
    mount_volume(SCRATCH, megabytes=4096)
    hosts = SCRATCH / "hosts"
    hosts.write_text(f"127.0.0.1 localhost {MACHINE}\n")
    run("mount", "--bind", hosts, "/etc/hosts")


def mount_volume(folder: Path, megabytes: int) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    run("mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "volume", folder)
    return folder


def ip_of(host: str) -> str:
    """Return a host's own loopback address, adding it to /etc/hosts on first use."""
    hosts = SCRATCH / "hosts"
    known = {line.split()[1]: line.split()[0] for line in hosts.read_text().splitlines()}
    if host not in known:
        known[host] = f"127.0.1.{len(known)}"
        with hosts.open("a") as file:
            file.write(f"{known[host]} {host}\n")
    return known[host]


def run(program: str, *arguments: object) -> None:
    done = subprocess.run([find(program), *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{program} failed:\n{done.stdout}{done.stderr}")
