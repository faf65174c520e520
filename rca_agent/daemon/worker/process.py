"""The worker's side: one thread for analyses, and one for background work, which pauses during them."""

import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue

from connectors.errors import RcaError
from rca_agent.daemon.memory import release_memory
from rca_agent.daemon.worker.channel import Channel

_LONGEST_PAUSE = 4.0  # seconds; the paused thread may hold a lock that the analysis needs, as of an import
_NICENESS, _BACKGROUND_NICENESS = 2, 6  # the second adds to the first


def serve(requests: int, background_results: int) -> None:
    """All jobs arrive on the socket `requests`, which also takes the results of those in the foreground.

    Background jobs run in the main thread. Python runs a signal's handler there, between any two
    instructions, so a handler that waits can pause them.
    """
    main, busy = threading.get_ident(), threading.Lock()
    background_jobs = SimpleQueue[Callable[[], object]]()

    def pause(*_: object) -> None:
        if busy.acquire(timeout=_LONGEST_PAUSE):
            busy.release()

    def serve_request(channel: Channel) -> None:
        job, in_background = channel.receive()
        if in_background:
            background_jobs.put(job)
        else:
            channel.send(_outcome(job))

    def serve_requests(channel: Channel) -> None:
        with _exiting_on_failure():
            while channel.connection.recv(1, socket.MSG_PEEK):
                with busy:
                    signal.pthread_kill(main, signal.SIGUSR1)
                    serve_request(channel)
                release_memory()

    os.nice(_NICENESS)
    signal.signal(signal.SIGUSR1, pause)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    threading.Thread(
        target=serve_requests, args=[Channel(socket.socket(fileno=requests))], daemon=True
    ).start()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.nice(_BACKGROUND_NICENESS)  # on Linux, this applies to this thread and those that it starts
    results = Channel(socket.socket(fileno=background_results))
    with _exiting_on_failure():
        while True:
            results.send(_outcome(background_jobs.get()))
            release_memory()


@contextmanager
def _exiting_on_failure() -> Iterator[None]:
    """Half of a message may be left on the channel, so the process cannot go on."""
    try:
        yield
    except (EOFError, ConnectionError):
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def _outcome(job: Callable[[], object]) -> object:
    """The job's result, or its error in a form that can be pickled."""
    try:
        return job()
    except RcaError as error:
        return error.with_traceback(None)  # the traceback's frames would keep a window in memory
    except Exception:
        return RuntimeError(traceback.format_exc())


def _exit_with_parent() -> None:
    sys.stdin.buffer.read()
    os._exit(0)
