"""Runs the daemon as a process: its socket, its signals and its shutdown."""

import gc
import os
import signal
import socket
import ssl
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp

from connectors.errors import InputError
from rca_agent.config import Config
from rca_agent.config.daemon import DaemonSettings
from rca_agent.daemon.health.logs import log, log_to_stderr
from rca_agent.daemon.interfaces.http import create_app
from rca_agent.daemon.interfaces.http.connections import Listener
from rca_agent.daemon.interfaces.http.startup import StartupGate
from rca_agent.daemon.schedule import Schedule
from rca_agent.daemon.service import Service
from rca_agent.daemon.worker import Worker

_DRAIN_SECONDS = 5


def run(load: Callable[[], Config], worker: Worker) -> None:
    """Serves until SIGTERM or Ctrl-C, and then ends the process. `load` is called again at each reload."""
    config = load()
    log_to_stderr(config.daemon.log_format)
    serve(config.daemon, lambda: Service(config, worker=worker), load)
    # Everything is on disk by now. A normal exit would wait for any query that hangs.
    sys.stderr.flush()
    os._exit(0)


def serve(
    settings: DaemonSettings, open_service: Callable[[], Service], load: Callable[[], Config] | None = None
) -> None:
    """Runs the HTTP server and the schedule until SIGTERM or Ctrl-C. Call it from the main thread."""
    with _listen(settings) as listener:
        gate = StartupGate()
        server = _server(listener.watching(gate), settings)
        for ending in (signal.SIGTERM, signal.SIGINT):
            signal.signal(ending, server.handle_exit)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        sys.setswitchinterval(0.0005)  # so that a busy thread holds up the webhook's reply only briefly
        host = settings.listen.rpartition(":")[0] or "0.0.0.0"
        url = f"{'https' if server.config.is_ssl else 'http'}://{host}:{listener.getsockname()[1]}"
        serving = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        serving.start()
        try:
            with _running(open_service(), load) as gate.app:
                log("listening", url=url)
                serving.join()
        finally:
            server.should_exit = server.force_exit = True
            serving.join()
    log("stopped")


@contextmanager
def _running(service: Service, load: Callable[[], Config] | None) -> Iterator[ASGIApp]:
    schedule, reloading = Schedule(service), threading.Lock()

    def reload() -> None:
        if load:
            with reloading:
                service.reload(load)
                schedule.retime()

    def reload_quietly() -> None:
        with suppress(Exception):  # the service has logged it
            reload()

    app = create_app(service, reload if load else None)
    signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=reload_quietly, daemon=True).start())
    gc.freeze()  # else each full collection walks through all the libraries, and stalls the webhook
    schedule.start()
    try:
        yield app
    finally:
        schedule.stop()
        service.close()


def _listen(settings: DaemonSettings) -> Listener:
    family = socket.AF_INET6 if ":" in settings.address[0] else socket.AF_INET
    try:
        listener = socket.create_server(settings.address, family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"cannot listen on {settings.listen}: {error.strerror}. Choose another --listen."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else each answer waits 40 ms for an ACK
    return Listener(listener)


def _server(app: ASGIApp, settings: DaemonSettings) -> uvicorn.Server:
    options = uvicorn.Config(
        app,
        loop="asyncio",  # uvloop would not call the listener's `accept`
        proxy_headers=False,  # the listener identifies a connection by its real peer address
        log_config=None,
        access_log=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_DRAIN_SECONDS,
        ssl_certfile=settings.tls_cert_file,
        ssl_keyfile=settings.tls_key_file,
    )
    try:
        options.load()
    except (OSError, ssl.SSLError) as error:
        raise InputError(
            f"cannot load the certificate: {error.strerror}. Check daemon.tls_cert_file and tls_key_file."
        ) from None
    return uvicorn.Server(options)
