"""Packs as trees of content-addressed objects: a root, runs of about 32 classes, classes, dev records.

An edit writes one class, one run and one root, however large the pack and however long its history.
"""

import hashlib
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from descriptor_store import pack_json
from descriptor_store.history import damage
from descriptor_store.pack import Pack, PackClass

_MEAN_RUN = 32
T = TypeVar("T")

# An object's hash vouches for its content, so these need only tell the kinds apart.
_ROOT = {"template": str, "model": str | None, "normalize": bool, "guided_by": list, "runs": list}
_RUN = list
_CLASS = {"name": str, "variants": list}
RECORD = {"data": str, "rule": dict}


def fetch(db: sqlite3.Connection, key: str, shape: object) -> Any:
    try:
        row = db.execute("SELECT body FROM objects WHERE hash = ?", (bytes.fromhex(key),)).fetchone()
        if row is None:
            raise damage.Damaged(f"the object {key[:12]} is missing")
        return damage.document(zlib.decompress(row[0]), key, shape)
    except (ValueError, zlib.error) as error:
        raise damage.Damaged(f"the object {key[:12]!r} is unreadable") from error


def new_classes(db: sqlite3.Connection, root: str, seen: set[str]) -> list[pack_json.Document]:
    """A version's classes, less those whose keys are in `seen`. It adds to `seen` what it reads."""

    def unseen(keys: list[str]) -> list[str]:
        fresh = [key for key in keys if key not in seen]
        seen.update(fresh)
        return fresh

    runs = unseen(fetch(db, root, _ROOT)["runs"])
    return [fetch(db, key, _CLASS) for run in runs for key in unseen(fetch(db, run, _RUN))]


def edited_classes(db: sqlite3.Connection, before: str, after: str) -> list[str]:
    """The names of the classes in which two roots differ. None at all if their lists or settings differ."""
    roots = [fetch(db, root, _ROOT) for root in (before, after)]
    if any(roots[0][key] != roots[1][key] for key in ("template", "model", "normalize")):
        return []
    runs = _apart(roots[0]["runs"], roots[1]["runs"])
    classes = _apart(*([key for run in side for key in fetch(db, run, _RUN)] for side in runs))
    old, new = ([fetch(db, key, _CLASS)["name"] for key in side] for side in classes)
    return new if old == new else []


def _apart(one: list[str], other: list[str]) -> list[list[str]]:
    shared = set(one) & set(other)
    return [[key for key in side if key not in shared] for side in (one, other)]


def _has(db: sqlite3.Connection, key: str) -> bool:
    return bool(db.execute("SELECT 1 FROM objects WHERE hash = ?", (bytes.fromhex(key),)).fetchone())


def _put(db: sqlite3.Connection, document: object) -> str:
    body = pack_json.canonical_json(document)
    digest = hashlib.sha256(body).digest()
    if not _has(db, digest.hex()):
        db.execute("INSERT INTO objects VALUES (?, ?)", (digest, zlib.compress(body)))
    return digest.hex()


class _Interned(Generic[T]):
    """One parsed value for each hash, so that an unchanged value is neither parsed nor hashed again."""

    def __init__(self, write: Callable[[T], object], parse: Callable[[Any], T], shape: object) -> None:
        self._write, self._parse, self._shape = write, parse, shape
        self._values: dict[str, T] = {}
        self._keys: dict[int, str] = {}  # By id(), which is safe because `_values` keeps each value alive.

    def key(self, value: T) -> str:
        key = self._keys.get(id(value))
        if key is None:
            key = pack_json.content_hash(self._write(value))
            self._remember(key, value)
        return key

    def load(self, db: sqlite3.Connection, key: str) -> T:
        return self._values.get(key) or self._remember(key, self._parse(fetch(db, key, self._shape)))

    def save(self, db: sqlite3.Connection, value: T) -> str:
        # The file is asked each time: a value known here may have been rolled back there.
        key = self.key(value)
        return key if _has(db, key) else _put(db, self._write(value))

    def _remember(self, key: str, value: T) -> T:
        kept = self._values.setdefault(key, value)
        self._keys[id(kept)] = key
        return kept


class Objects:
    """Saves and loads packs, and dev records through `records`. Their keys are their hashes."""

    def __init__(self) -> None:
        self._classes = _Interned(pack_json.class_to_document, pack_json.class_from_document, _CLASS)
        self.records = _Interned(pack_json.dev_record_to_document, pack_json.dev_record_from_document, RECORD)
        self._runs: dict[str, list[str]] = {}

    def save(self, db: sqlite3.Connection, pack: Pack) -> str:
        root = {
            "template": pack.template,
            "model": pack.model,
            "normalize": pack.normalize,
            "guided_by": [self.records.save(db, record) for record in pack.guided_by],
            "runs": [self._save_run(db, run) for run in _runs(pack.classes)],
        }
        return _put(db, root)

    def load(self, db: sqlite3.Connection, key: str) -> Pack:
        root = fetch(db, key, _ROOT)
        for run in root["runs"]:
            if run not in self._runs:
                self._runs[run] = fetch(db, run, _RUN)
        classes = tuple(self._classes.load(db, cls) for run in root["runs"] for cls in self._runs[run])
        records = tuple(self.records.load(db, record) for record in root["guided_by"])
        return Pack(classes, root["template"], root["model"], root["normalize"], records)

    def _save_run(self, db: sqlite3.Connection, run: list[PackClass]) -> str:
        keys = [self._classes.key(cls) for cls in run]
        key = pack_json.content_hash(keys)
        if not _has(db, key):
            for cls in run:
                self._classes.save(db, cls)
            _put(db, keys)
        return key


def _runs(classes: tuple[PackClass, ...]) -> Iterator[list[PackClass]]:
    """The classes in runs. Names decide where one ends, so a class that comes or goes changes no other."""
    run = []
    for cls in classes:
        run.append(cls)
        if zlib.crc32(cls.name.encode()) % _MEAN_RUN == 0:
            yield run
            run = []
    if run:
        yield run
