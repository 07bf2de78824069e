"""The store's format version. Migration N is every `sql/000N_*.sql`; a released one is never changed."""

import sqlite3
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.history.damage import Damaged

SCRIPTS = Path(__file__).parent / "sql"
_APPLICATION_ID = int.from_bytes(b"DscW")


@cache
def _scripts(folder: Path) -> list[tuple[int, Path]]:
    return [(int(script.name[:4]), script) for script in sorted(folder.glob("[0-9]*.sql"))]


def latest_version() -> int:
    return _scripts(SCRIPTS)[-1][0]


def format_version(db: sqlite3.Connection, path: Path) -> int:
    """The file's format, or 0 if it is empty. Another program's database and a newer store are refused."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    application = db.execute("PRAGMA application_id").fetchone()[0]
    if application != _APPLICATION_ID and (
        application or version or db.execute("SELECT 1 FROM sqlite_master").fetchone()
    ):
        raise WorkbenchError(
            f"{path} is another program's database, not a descriptor store; check --store and WORKBENCH_STORE"
        )
    if application and version < 1:
        raise Damaged("it names no format")
    if version > latest_version():
        raise WorkbenchError(
            f"the store {path} was written by a newer release (format {version}; this one reads "
            f"up to {latest_version()}); upgrade the workbench"
        )
    return version


def migrate(db: sqlite3.Connection, version: int, up_to: int | None = None) -> None:
    """Bring a store at `version` up to date, inside the caller's write transaction."""
    target = latest_version() if up_to is None else up_to
    for number, script in _scripts(SCRIPTS):
        if version < number <= target:
            for statement in _statements(script.read_text(encoding="utf-8")):
                db.execute(statement)
    db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {target}")


def _statements(script: str) -> Iterator[str]:
    # `executescript` would commit the open transaction first.
    statement = ""
    for piece in script.split(";"):
        statement += f"{piece};"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
