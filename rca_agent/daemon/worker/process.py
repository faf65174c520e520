"""The worker's own side: one thread for analyses, and one for the work that gives way to them."""

import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable

from connectors.errors import RcaError
from rca_agent.daemon.memory import release_memory
from rca_agent.daemon.worker.channel import receive, send

_LONGEST_PAUSE = 4.0  # seconds; the paused thread may hold a lock that the analysis needs, as of an import
_NICENESS, _BACKGROUND_NICENESS = 2, 6  # the second adds to the first


def serve(foreground: int, background: int) -> None:
    """Python runs a signal's handler in the main thread, between any two steps, which is how that pauses."""
    main, busy = threading.get_ident(), threading.Lock()

    def pause(*_: object) -> None:
        if busy.acquire(timeout=_LONGEST_PAUSE):
            busy.release()

    def serve_foreground(channel: socket.socket) -> None:
        while channel.recv(1, socket.MSG_PEEK):
            with busy:
                signal.pthread_kill(main, signal.SIGUSR1)
                _serve_one(channel)
            release_memory()

    os.nice(_NICENESS)
    signal.signal(signal.SIGUSR1, pause)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    threading.Thread(target=serve_foreground, args=[socket.socket(fileno=foreground)], daemon=True).start()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.nice(_BACKGROUND_NICENESS)  # on Linux, of this thread and those that it starts
    channel = socket.socket(fileno=background)
    while True:
        _serve_one(channel)
        release_memory()


def _serve_one(channel: socket.socket) -> None:
    try:
        send(channel, _outcome(receive(channel)))
    except (EOFError, ConnectionError):
        os._exit(0)
    except BaseException:  # half of a message may be left on the channel
        traceback.print_exc()
        os._exit(1)


def _outcome(job: Callable[[], object]) -> object:
    try:
        return job()
    except RcaError as error:
        return error.with_traceback(None)  # whose frames hold a window
    except Exception:
        return RuntimeError(traceback.format_exc())  # a traceback cannot be pickled


def _end_with_parent() -> None:
    sys.stdin.buffer.read()
    os._exit(0)
