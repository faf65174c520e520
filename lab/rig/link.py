"""The network between one caller and one callee, which can turn slow or lose packets."""

import asyncio
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lab.rig.sandbox import ip_of, run
from lab.rig.site import Site

_RELAY_PORT = 7000


class Link:
    """A TCP relay that the caller reaches at `address`. It adds the delay, as some kernels lack netem."""

    def __init__(self, site: Site, caller: str, callee_address: str) -> None:
        self._host, port = callee_address.split(":")
        self._port, self._ip = int(port), ip_of(f"{caller}-to-{self._host}")
        self.address = f"{self._ip}:{_RELAY_PORT}"
        self._delay = 0.0
        self._server = site.wait(asyncio.start_server(self._relay, self._ip, _RELAY_PORT))

    @contextmanager
    def delayed(self, seconds: float) -> Iterator[None]:
        self._delay = seconds
        yield
        self._delay = 0.0

    @contextmanager
    def losing(self, share: float) -> Iterator[None]:
        """Have the kernel drop a share of the packets, so that TCP really retransmits."""
        table = f"ip loss_{self._ip.replace('.', '_')}"
        drop = f"ip daddr {self._ip} numgen random mod 1000 < {round(share * 1000)} drop"
        run("nft", f"table {table} {{ chain input {{ type filter hook input priority 0; {drop}; }}; }}")
        yield
        run("nft", f"delete table {table}")

    async def _relay(self, requests: asyncio.StreamReader, to_caller: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            replies, to_callee = await asyncio.open_connection(self._host, self._port)
            await asyncio.gather(self._copy(requests, to_callee, True), self._copy(replies, to_caller, False))
        to_caller.close()

    async def _copy(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter, delayed: bool) -> None:
        with suppress(OSError):
            while data := await source.read(65536):
                if delayed and self._delay:
                    await asyncio.sleep(self._delay * random.uniform(0.8, 1.2))
                sink.write(data)
                await sink.drain()
        sink.close()
