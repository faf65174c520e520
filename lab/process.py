"""One server as a child process on a loopback port."""

import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from random import SystemRandom
from typing import Self, TypeVar

import requests

from lab.programs import find

T = TypeVar("T")

# On Linux the kernel then ends a server whose starter was killed before it could clean up.
_DIE_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL") if shutil.which("setpriv") else ()
# The kernel may hand out one of its own ports again before a server has bound it, so these lie below them.
_PORTS = range(15_000, 30_000)
_NEXT_PORTS = cycle(SystemRandom().sample(_PORTS, len(_PORTS)))


def as_nobody() -> Sequence[str]:
    """Return the prefix for a command that refuses to run as root.

    It sets the parent-death signal again, since a change of user clears it.
    """
    return find("setpriv"), "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--pdeathsig=KILL"


def free_address() -> str:
    """Return `127.0.0.1:PORT` for a port that is free, and that nothing else will be given soon."""
    for port in islice(_NEXT_PORTS, len(_PORTS)):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return f"127.0.0.1:{port}"
    raise OSError("no port is free")


def wait_for(check: Callable[[], T | None], what: str, seconds: float = 60) -> T:
    """Poll `check` until it returns a true value, and return that. Connection errors count as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(requests.ConnectionError, requests.Timeout, ConnectionError):
            if value := check():
                return value
        time.sleep(0.1)
    raise TimeoutError(f"waited {seconds:g} s for {what}")


@dataclass
class Server:
    """A server that runs for a `with` block. `stop` and `start` keep its address and data, like a restart."""

    command: Sequence[str]
    address: str
    ready_path: str | None  # None if it does not speak HTTP; it is then ready once its port is open
    log: Path
    environment: Mapping[str, str] | None = None
    directory: Path | None = None
    process: subprocess.Popen[bytes] = field(init=False, repr=False)

    @property
    def url(self) -> str:
        return f"http://{self.address}"

    def launch(self) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*_DIE_WITH_PARENT, *self.command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self.environment,
                cwd=self.directory,
            )

    def wait_until_ready(self) -> None:
        wait_for(self._ready, f"{self.log.stem} to be ready (see {self.log})", seconds=120)

    def start(self) -> None:
        self.launch()
        try:
            self.wait_until_ready()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(timeout=15)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _ready(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.log.stem} exited at start:\n{self.log.read_text()[-2000:]}")
        if self.ready_path is None:
            host, port = self.address.split(":")
            socket.create_connection((host, int(port)), timeout=5).close()
            return True
        # Refusing a request without credentials also shows that it serves.
        return requests.get(self.url + self.ready_path, timeout=5).status_code in (200, 401)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
