"""Checks that the database file is intact. SQLite itself notices a damaged page only when it reads it."""

import logging
import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from rca_agent.daemon.errors import Overloaded
from rca_agent.daemon.health.logs import log

_MIN_PAUSE = 1.0
_PAUSE_PER_SECOND = 100  # seconds of pause for each second of CPU that an inspection takes


class Damaged(Overloaded):
    """The store is damaged, and an operator has to restore it. The API answers 503."""


class DamagedFile(Damaged):
    """The file as a whole is corrupt or gone, and not just one record."""


def is_corruption(error: sqlite3.DatabaseError) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # without the extended code
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Integrity:
    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.stat().st_ino
        self._corrupt, self._due = False, 0.0
        self._inspecting = threading.Lock()

    def damage(self, timeout: float = 0) -> DamagedFile | None:
        """Returns any known damage.

        Starts an inspection if one is due, and waits `timeout` seconds for it.
        """
        if time.monotonic() >= self._due and self._inspecting.acquire(blocking=False):
            inspection = threading.Thread(target=self._inspect, name="integrity", daemon=True)
            inspection.start()
            inspection.join(timeout)
        return self.loss() or (self.corruption() if self._corrupt else None)

    def loss(self) -> DamagedFile | None:
        """Detects a deleted or replaced file, to which SQLite would keep writing without an error."""
        with suppress(OSError):
            if self._path.stat().st_ino == self._file:
                return None
        return DamagedFile(f"{self._path} was removed or replaced while in use. Restart the daemon.")

    def corruption(self) -> DamagedFile:
        """Marks the file as corrupt until an inspection finds it intact, and returns the error to raise."""
        damage = DamagedFile(
            f"the store is corrupt, so alerts may be refused. Stop the daemon, and restore {self._path} from "
            "a backup, or move it away with its -wal and -shm files to start empty. Check the disk."
        )
        if not self._corrupt:
            self._corrupt = True
            log("store corrupt", logging.ERROR, error=str(damage))
        return damage

    def _inspect(self) -> None:
        started = time.thread_time()
        # Only the slower of the two compares each index with its table.
        pragma = "integrity_check" if self._corrupt else "quick_check"
        try:
            with closing(sqlite3.connect(f"{self._path.absolute().as_uri()}?mode=rw", uri=True)) as db:
                is_intact = db.execute(f"PRAGMA {pragma}(1)").fetchone() == ("ok",)
            if not is_intact:
                self.corruption()
            elif self._corrupt:
                self._corrupt = False
                log("store intact again")
        except sqlite3.DatabaseError as error:
            if is_corruption(error):
                self.corruption()
        finally:
            self._due = time.monotonic() + max(_MIN_PAUSE, _PAUSE_PER_SECOND * (time.thread_time() - started))
            self._inspecting.release()
