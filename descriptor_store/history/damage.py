"""Telling a damaged store from a sound one. All that leaves the file is checked here, as it is read.

SQLite keeps no checksums. Objects and replies are checked against their hashes, and every other cell against
its column's shape. Damage is raised as `Damaged`, and `Database` words it for the user.
"""

import hashlib
import json
import sqlite3
from collections.abc import Callable
from datetime import datetime
from types import EllipsisType as Absent
from typing import Any

from descriptor_store.pack import DEV_DIGEST_BYTES


class Damaged(Exception):
    """The file holds something that no store writes."""


def fits(value: object, shape: Any) -> bool:
    """Whether a JSON value has a shape: a type, a tuple of choices, `[item]` or `{key: shape}`."""
    if isinstance(shape, tuple):
        return any(fits(value, choice) for choice in shape)
    if isinstance(shape, list):
        return isinstance(value, list) and all(fits(item, shape[0]) for item in value)
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(fits(value.get(key, ...), shape[key]) for key in shape)
    return isinstance(value, shape)


def document(body: bytes, digest: str, shape: object) -> Any:
    """The JSON value that was stored under the SHA-256 `digest`."""
    if hashlib.sha256(body).hexdigest() != digest:
        raise Damaged(f"the content of {digest[:12]} does not match its hash")
    try:
        if fits(value := json.loads(body), shape):
            return value
    except ValueError:
        pass
    raise Damaged(f"{digest[:12]} is not what it is used as")


def _json_of(shape: object) -> Callable[[str], bool]:
    return lambda text: fits(json.loads(text), shape)


_SOURCE = ({"name": str, "hash": str}, Absent)
_SUMMARY = {
    "verdict": str,
    "overall": {"n": int, "correct_before": int, "correct_after": int},
    **dict.fromkeys(("before", "after", "data", "model"), _SOURCE),
}
_EFFECT = {"gain": int | float, "harm": int | float, "reason": str, "version": int | None}

# A column's name means the same in every table. One that is not listed here is not checked.
_TYPES: dict[str, Any] = {
    **dict.fromkeys(["pack", "name", "message", "author", "time", "record", "summary", "value"], str),
    **dict.fromkeys(["request", "provider", "server", "prompt", "prompt_hash", "text", "document"], str),
    **dict.fromkeys(["hash", "class_name", "status", "lineage"], str),
    **dict.fromkeys(["number", "version", "proposal", "position", "whole_variant"], int),
    **dict.fromkeys(["input_tokens", "output_tokens", "is_copy"], int),
    **dict.fromkeys(["variant", "effect", "dev_record"], str | None),
    **dict.fromkeys(["body", "images"], bytes),
}
_CONTENTS: dict[str, Callable[[Any], object]] = {
    "time": datetime.fromisoformat,
    "status": lambda status: status in ("pending", "accepted", "rejected"),
    "summary": _json_of(_SUMMARY),
    "effect": _json_of(_EFFECT),
    "value": _json_of(object),
    "lineage": _json_of([{"class_name": str, "id": str}]),
    "images": lambda images: len(images) % DEV_DIGEST_BYTES == 0,
}


def checked_row(cursor: sqlite3.Cursor, row: tuple[Any, ...]) -> tuple[Any, ...]:
    """The row factory of the store's connections."""
    for description, cell in zip(cursor.description, row):
        column = description[0]
        try:
            is_sound = isinstance(cell, _TYPES.get(column, object)) and (
                cell is None or column not in _CONTENTS or _CONTENTS[column](cell)
            )
        except ValueError:
            is_sound = False
        if not is_sound:
            raise Damaged(f"a row's {column} is unreadable")
    return row


def check_history(db: sqlite3.Connection) -> None:
    """Check the tables that say which version a name means, where a lost row would go unnoticed."""
    for table in ("versions", "tags", "guidance"):
        if db.execute(f"PRAGMA integrity_check({table})").fetchone() != ("ok",):
            raise Damaged(f"its table of {table} is broken")
    gaps = "SELECT 1 FROM versions GROUP BY pack HAVING count(*) IS NOT max(number) OR min(number) IS NOT 1"
    if db.execute(gaps).fetchone() or db.execute("PRAGMA foreign_key_check(tags)").fetchone():
        raise Damaged("a version is missing")


def is_sound(db: sqlite3.Connection, fresh: sqlite3.Connection) -> bool:
    """Whether the whole file is in order, which is slow to tell. `fresh` is an empty store of its format."""
    schema = "SELECT type, name, sql FROM sqlite_master"
    expected = set(fresh.execute(schema))
    for kind, name, _ in expected:
        if kind == "table" and name != "objects":  # Their hashes are bytes, and `fetch` checks them.
            db.execute(f"SELECT * FROM {name}").fetchall()
    return (
        expected <= set(db.execute(schema))
        and db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        and not db.execute("PRAGMA foreign_key_check").fetchone()
    )
