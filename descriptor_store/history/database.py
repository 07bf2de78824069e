"""Connections and transactions on the store's file.

The store uses SQLite's rollback journal, not WAL, so that it is one file that can be copied or
read from a read-only folder.
"""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Self

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.history import migrations

BUSY_SECONDS = 60.0
_ADVICE = {
    "SQLITE_BUSY": "another process keeps it locked, and nothing was changed",
    "SQLITE_FULL": "nothing was changed; free some space and try again",
    "SQLITE_IOERR_WRITE": "nothing was changed; is the disk full?",
    "SQLITE_NOTADB": "check --store and WORKBENCH_STORE",
    "SQLITE_CANTOPEN": "check that it is a file and that you may use it",
    "SQLITE_CORRUPT": "restore it from a copy",
}


def default_path() -> Path:
    if chosen := os.environ.get("WORKBENCH_STORE"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_data_path("descriptor-workbench", appauthor=False) / "store.sqlite"


class ReadOnlyStore(WorkbenchError):
    """The store can be read but not written."""


class _OpenTransaction(threading.local):
    db: sqlite3.Connection | None = None
    writing = False


class Database:
    """Each thread's transaction borrows a connection, so a writer that waits holds up no reader."""

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = Path(os.path.expanduser(path or default_path())).absolute()
        self._open = _OpenTransaction()
        self._lock = threading.Lock()
        self._idle: list[sqlite3.Connection] = []
        self._watcher: sqlite3.Connection | None = None
        self._revision = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            for db in filter(None, [*self._idle, self._watcher]):
                db.close()
            self._idle, self._watcher = [], None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Hold the write lock. Blocks nest, and nothing is saved until the outermost one ends."""
        if (db := self._open.db) is not None:
            if not self._open.writing:
                raise RuntimeError("a write transaction cannot start inside a read")
            with _savepoint(db):
                yield db
            return
        with self._explaining():
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise WorkbenchError(f"cannot make the store {self.path}: {error.strerror}") from error
            with self._borrowed() as db, self._begun(db, writing=True):
                if (version := migrations.format_version(db, self.path)) < migrations.latest_version():
                    migrations.migrate(db, version)
                yield db

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """One consistent view. Writers wait for it, so keep it short. A missing store reads as empty."""
        if self._open.db is not None:
            yield self._open.db
            return
        with self._explaining():
            version = 0
            if os.path.exists(self.path):
                with self._borrowed() as db, self._begun(db, writing=False):
                    version = migrations.format_version(db, self.path)
                    if version == migrations.latest_version():
                        yield db
                        return
            if version and self._migrated():
                with self.read() as db:
                    yield db
                return
            with closing(_connect(":memory:")) as db:
                if version:  # A store that cannot be written is brought up to date in a copy.
                    with self._borrowed() as stored:
                        stored.backup(db)
                migrations.migrate(db, version)
                db.execute("PRAGMA query_only = ON")
                with self._begun(db, writing=False):
                    yield db

    def revision(self) -> int:
        """A number that differs after any write by any process. It never waits, so a UI can poll it."""
        # While the file is locked the last answer stands. Other faults surface in the next read.
        with self._lock, suppress(sqlite3.DatabaseError):
            if self._watcher is None:
                uri = f"{self.path.as_uri()}?mode=rw"  # Does not create the file.
                self._watcher = sqlite3.connect(uri, uri=True, timeout=0, check_same_thread=False)
            self._revision = self._watcher.execute("PRAGMA data_version").fetchone()[0]
        return self._revision

    def _migrated(self) -> bool:
        with suppress(ReadOnlyStore), self.transaction():
            return True
        return False

    @contextmanager
    def _borrowed(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            idle = self._idle.pop() if self._idle else None
        db = idle or _connect(self.path)
        try:
            yield db
        finally:
            with self._lock:
                self._idle.append(db)

    @contextmanager
    def _begun(self, db: sqlite3.Connection, writing: bool) -> Iterator[None]:
        try:
            db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            self._open.db, self._open.writing = db, writing
            yield
            db.execute("COMMIT")
        finally:
            self._open.db = None
            db.rollback()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise  # Faults of the code, not of the file.
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorname", "")
            advice, message = _ADVICE.get(code), f"cannot use the store {self.path}: {error}"
            if code.startswith("SQLITE_READONLY"):
                raise ReadOnlyStore(message) from error
            raise WorkbenchError(f"{message}; {advice}" if advice else message) from error
        except UnicodeEncodeError as error:
            raise WorkbenchError(f"{error.object!r} is not valid Unicode") from error


def _connect(path: str | Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("PRAGMA synchronous = EXTRA")  # A commit then also outlasts a power cut.
    except sqlite3.Error:
        db.close()
        raise
    db.row_factory = sqlite3.Row
    return db


@contextmanager
def _savepoint(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("SAVEPOINT nested")
    try:
        yield
    except BaseException:
        if db.in_transaction:  # On a full disk SQLite has already rolled everything back.
            db.execute("ROLLBACK TO nested")
        raise
    finally:
        if db.in_transaction:
            db.execute("RELEASE nested")
