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
from typing import Any, Self
from weakref import WeakSet

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.local_paths import expanded
from descriptor_store.common.text import printable
from descriptor_store.history import damage, migrations

BUSY_SECONDS = 60.0
_ADVICE = {
    "SQLITE_BUSY": "another process keeps it locked, and nothing was changed",
    "SQLITE_FULL": "nothing was changed; free some space and try again",
    "SQLITE_IOERR": "nothing was changed; is the disk full or failing?",
    "SQLITE_NOTADB": "check --store and WORKBENCH_STORE, or restore it from a copy",
    "SQLITE_CANTOPEN": "check that it is a file and that you may use it",
    "SQLITE_READONLY": "check its permissions, or work on a copy",
}
# What a faulty statement and a damaged file can both raise. Python's own errors have no code.
_AMBIGUOUS = ("", "SQLITE_ERROR", "SQLITE_CONSTRAINT", "SQLITE_MISMATCH")


def default_path() -> Path:
    if chosen := os.environ.get("WORKBENCH_STORE"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_data_path("descriptor-workbench", appauthor=False) / "store.sqlite"


def other_than_default(path: Path | None) -> str | None:
    """The store's absolute path, if a command line must name it."""
    return str(path.absolute()) if path and path.absolute() != default_path().absolute() else None


class ReadOnlyStore(WorkbenchError):
    """The store can be read but not written."""


class _Connection(sqlite3.Connection):
    """A connection that knows its cursors. One that an error left half read would keep the file locked."""

    cursors: WeakSet[sqlite3.Cursor]

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        cursor = super().execute(sql, parameters)
        self.cursors.add(cursor)
        return cursor


class _OpenTransaction(threading.local):
    db: sqlite3.Connection | None = None
    writing = False


class Database:
    """The store's file. Each transaction borrows a connection, so a writer that waits holds up no reader."""

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = expanded(path or default_path()).absolute()
        self._open = _OpenTransaction()
        self._lock = threading.Lock()
        self._idle: list[_Connection] = []
        self._watcher: sqlite3.Connection | None = None
        self._revision = 0
        self._is_checked = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            for db in self._idle:
                db.close()
            if self._watcher:
                self._watcher.close()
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
            if not self._is_checked and migrations.format_version(db, self.path):
                damage.check_history(db)
                self._is_checked = True
            yield db
        finally:
            while db.cursors:
                db.cursors.pop().close()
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
        """Turn what is wrong with the file into a WorkbenchError. Faults of the code pass as they are."""
        try:
            yield
        except damage.Damaged as error:
            raise self._damaged(error) from error
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            code = _code(error)
            if code in _AMBIGUOUS and self._is_sound():
                raise
            if code in _AMBIGUOUS or code == "SQLITE_CORRUPT":
                raise self._damaged(error) from error
            kind = ReadOnlyStore if code == "SQLITE_READONLY" else WorkbenchError
            advice = f"; {_ADVICE[code]}" if code in _ADVICE else ""
            raise kind(f"cannot use the store {self.path}: {error}{advice}") from error
        except UnicodeEncodeError as error:
            if error.encoding != "utf-8":  # Not a text that SQLite was handed.
                raise
            raise WorkbenchError(f"{error.object!r} is not valid Unicode") from error

    def _damaged(self, cause: Exception) -> WorkbenchError:
        return WorkbenchError(
            f"the store {self.path} is damaged: {printable(str(cause)):.200}; restore it from a copy, "
            "or import your exported packs into a new store"
        )

    def _is_sound(self) -> bool:
        if not os.path.exists(self.path):
            return True
        try:
            with self._borrowed() as db, closing(sqlite3.connect(":memory:")) as fresh:
                migrations.migrate(fresh, 0, up_to=migrations.format_version(db, self.path))
                return damage.is_sound(db, fresh)
        except (damage.Damaged, sqlite3.DatabaseError, UnicodeDecodeError) as error:
            return _code(error) == "SQLITE_BUSY"  # A lock is no sign of damage.


def _code(error: Exception) -> str:
    """SQLite's name for an error without its subcode, such as SQLITE_IOERR for SQLITE_IOERR_WRITE."""
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


def _connect(path: str | Path) -> _Connection:
    db = _Connection(path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    db.cursors = WeakSet()
    try:
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("PRAGMA synchronous = EXTRA")  # A commit then also outlasts a power cut.
    except BaseException:
        db.close()
        raise
    db.row_factory = damage.checked_row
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
