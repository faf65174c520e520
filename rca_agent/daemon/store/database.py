"""The SQLite file. One process owns it, one thread writes at a time, and commits survive a power cut."""

import fcntl
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from connectors.errors import InputError
from connectors.redaction.policy import STRICT
from rca_agent.daemon.errors import Overloaded
from rca_agent.daemon.store.integrity import Damaged, Integrity, is_corruption
from rca_agent.daemon.store.migrations import MIGRATIONS, migrate

_WAIT_SECONDS = 5  # Alertmanager gives a webhook at least 10
_INSPECTION_SECONDS = 0.5  # Kubernetes gives a probe 1

# Run at start, since the clock may have been set back after these times were written.
_RESET_TIMERS = """UPDATE work SET due_at = steady() + delay WHERE due_at > steady() + delay;
             UPDATE alerts SET heard_at = steady() WHERE status = 'open' AND heard_at > steady();"""


class Database:
    def __init__(
        self,
        directory: Path,
        migrations: Mapping[int, str] = MIGRATIONS,
        steady: Callable[[], float] = time.time,
    ) -> None:
        self.path, self._steady = directory / "rca-agent.db", steady
        self.policy = STRICT  # how details are redacted when they are read
        self._writing = threading.Lock()
        try:
            directory.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not self.path.exists():
                self.path.touch(mode=0o600)  # SQLite gives its -wal and -shm files the same mode
            self._lock_file = (directory / "lock").open("a")
        except OSError as error:
            raise InputError(
                f"cannot use {directory}: {error.strerror}. Choose another --data-dir."
            ) from None
        with ExitStack() as opened:
            opened.enter_context(self._lock_file)
            self._open(migrations, opened)
            self._opened = opened.pop_all()
        self.integrity = Integrity(self.path)

    def _open(self, migrations: Mapping[int, str], opened: ExitStack) -> None:
        try:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another rca-agent is using {self.path.parent}. Stop it, or choose another --data-dir."
            ) from None
        try:
            self._writer = opened.enter_context(closing(self._connect()))
            version = self._writer.execute("PRAGMA user_version").fetchone()[0]
            if version > max(migrations):
                raise InputError(
                    f"{self.path} was written by a newer rca-agent (schema {version}; this one knows "
                    f"{max(migrations)}). Upgrade rca-agent, or choose another --data-dir."
                )
            if version and version not in migrations:
                raise InputError(
                    f"{self.path} was written by a development version of rca-agent (schema {version}), "
                    "and cannot be upgraded. Move it away, or choose another --data-dir."
                )
            self._writer.executescript(
                """PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
                PRAGMA journal_size_limit = 8388608;"""
            )
            migrate(self._writer, version, migrations)
            self._writer.execute("PRAGMA foreign_keys = ON")
            with suppress(sqlite3.DatabaseError):  # a daemon with a damaged store starts, and says so
                self._writer.executescript(_RESET_TIMERS)
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"cannot open {self.path}: {error}. Check the disk, restore the file, or move it away."
            ) from None

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, _WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        connection.create_function("steady", 0, self._steady, deterministic=True)  # once for each statement
        return connection

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """Runs the block as one transaction. Raises Overloaded if it cannot be written to disk."""
        if loss := self.integrity.loss():
            raise loss
        if not self._writing.acquire(timeout=_WAIT_SECONDS):
            raise Overloaded("the store is busy. Try again.")
        try:
            with self.translated(), self._writer:
                self._writer.execute("BEGIN IMMEDIATE")
                yield self._writer
        except Damaged:
            self._writer.execute("PRAGMA shrink_memory")  # or a damaged page stays in its cache
            raise
        except Overloaded:
            # On a full disk the log may hold the only space that can be used again.
            self._checkpoint()
            raise
        finally:
            self._writing.release()

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """Gives a consistent snapshot, without waiting for the writer."""
        with self.translated(), closing(self._connect()) as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def translated(self) -> Iterator[None]:
        """Turns SQLite's errors into ones that name the remedy."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            if is_corruption(error):
                raise self.integrity.corruption() from error
            if isinstance(error, sqlite3.OperationalError):
                advice = "Check the data directory's disk."
                raise Overloaded(f"cannot use the store: {error}. {advice}") from error
            raise

    def check(self) -> None:
        """Raises an error unless the database is readable and intact."""
        if damage := self.integrity.damage(_INSPECTION_SECONDS):
            raise damage
        self.used_bytes()

    def used_bytes(self) -> int:
        with self.read() as db:
            query = """SELECT (page_count - freelist_count) * page_size
                       FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
            return int(db.execute(query).fetchone()[0])

    def release_space(self) -> None:
        """Returns some free pages to the disk. Freeing all at once would keep alerts waiting."""
        with self._writing, self.translated():
            self._writer.executescript("PRAGMA incremental_vacuum(2000)")
            self._checkpoint()

    def _checkpoint(self) -> None:
        with suppress(sqlite3.DatabaseError):
            self._writer.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        with self._writing:
            self._opened.close()
