"""Packs, their versions and tags, the audits of each version, and front ends' settings."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from descriptor_store.audit_summaries import is_same_audit, summarize
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import did_you_mean, fold, listing
from descriptor_store.formats import DESCRIPTOR_SUFFIXES
from descriptor_store.history.database import Database
from descriptor_store.history.merge import merge
from descriptor_store.history.objects import Objects
from descriptor_store.history.versions import LATEST, Version, check_name, check_tag, now
from descriptor_store.origins import current_author
from descriptor_store.pack import DevRecord, Pack, merged_records
from descriptor_store.pack_json import Document

_VERSIONS = """
SELECT pack, number, hash, message, author, time,
    (SELECT json_group_array(name) FROM tags t WHERE t.pack = v.pack AND t.number = v.number)
FROM versions v
"""
# One index seek for each pack, where DISTINCT would visit every version.
_NAMES = """
WITH RECURSIVE names(name) AS (
    SELECT min(pack) FROM versions
    UNION ALL SELECT (SELECT min(pack) FROM versions WHERE pack > name) FROM names WHERE name IS NOT NULL
) SELECT name FROM names WHERE name IS NOT NULL
"""


class Store(Database):
    """Every version of every pack. Threads and processes may share it. Only a write creates its file."""

    def __init__(self, path: str | Path | None = None) -> None:
        super().__init__(path)
        self.author = current_author()
        self._objects = Objects()

    def names(self) -> list[str]:
        with self.read() as db:
            return [name for (name,) in db.execute(_NAMES)]

    def find(self, name: str) -> Version | None:
        """A pack's latest version, or None if there is no such pack."""
        latest = self._versions("pack = ?", name, limit=1)
        return latest[0] if latest else None

    def head(self, name: str) -> Version:
        if version := self.find(name):
            return version
        names = self.names()
        if (plain := name.partition("@")[0]) in names:
            raise WorkbenchError(f"{name!r} is a version, and this takes a whole pack; write {plain}")
        known = f"; it has {listing([repr(other) for other in names])}" if names else ", which is empty"
        raise WorkbenchError(f"no pack {name!r} in the store {self.path}{did_you_mean(name, names) or known}")

    def version(self, name: str, which: int | str = LATEST) -> Version:
        """A version by its number or its tag."""
        with self.read() as db:
            head = self.head(name)
            if which == LATEST:
                return head
            if isinstance(which, str) and not (which.isdecimal() and len(which) < 20):
                tags = dict(db.execute("SELECT name, number FROM tags WHERE pack = ?", (name,)).fetchall())
                if which not in tags:
                    raise WorkbenchError(f"{name!r} has no tag {which!r}{did_you_mean(which, tags)}")
                which = tags[which]
            if not 1 <= int(which) <= head.number:
                raise WorkbenchError(f"{name!r} has no version {which}; its latest is {head.ref}")
            return self._versions("pack = ? AND number = ?", name, int(which))[0]

    def log(self, name: str, limit: int | None = None) -> list[Version]:
        """A pack's versions, the latest first."""
        return self._versions("pack = ?", self.head(name).pack, limit=limit)

    def load(self, version: Version) -> Pack:
        """A version's pack. Classes that versions share are the same objects, so `is` finds an edit."""
        with self.read() as db:
            return self._objects.load(db, version.hash)

    def keep(self, pack: Pack) -> str:
        """Save a pack that is no version, and return its hash."""
        with self.transaction() as db:
            return self._objects.save(db, pack)

    def parent(self, version: Version) -> Pack:
        """The pack as it was just before a version."""
        return self.load(self.version(version.pack, version.number - 1)) if version.number > 1 else Pack()

    def edit(
        self,
        name: str,
        change: Callable[[Pack], Pack],
        message: str,
        *,
        guided_by: DevRecord | None = None,
        create: bool = False,
    ) -> Version:
        """Apply `change` to the latest version under the write lock.

        A change that changes nothing returns that version. With `create`, a new pack starts empty.
        """
        if not create:
            self.head(name)  # Fails before a write would create the file.
        with self.transaction() as db:
            head = self.find(name)
            if head is None:
                self.check_new_name(name)
            old = self.load(head) if head else Pack()
            new = change(old)
            records = merged_records([*old.guided_by, *new.guided_by])
            if head and replace(new, guided_by=records) == old:
                return head
            given = [guided_by] if guided_by else []
            records = merged_records([*records, *self.guidance(name), *given])
            db.execute("DELETE FROM guidance WHERE pack = ?", (name,))
            key = self._objects.save(db, replace(new, guided_by=records))
            row = (name, head.number + 1 if head else 1, key, message, self.author, now())
            db.execute("INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?)", row)
            return Version(*row)

    def commit(
        self,
        name: str,
        pack: Pack,
        message: str,
        base: Version | None = None,
        *,
        guided_by: DevRecord | None = None,
    ) -> Version:
        """Save `pack`, which was made from `base`, with whatever has been saved since; or raise `Conflict`.

        Without a base of that name, `pack` becomes the first or the next version as it is.
        """

        def merged(latest: Pack) -> Pack:
            if base is None or base.pack != name or (head := self.head(name)) == base:
                return pack
            return merge(self.load(base), pack, latest, head.ref)

        return self.edit(name, merged, message, guided_by=guided_by, create=True)

    def mark_guided(self, name: str, *records: DevRecord) -> None:
        """Note that someone saw these images' figures, so that the pack's next version records them."""
        with self.transaction() as db:
            waiting = merged_records([*self.guidance(name), *records])
            db.execute("DELETE FROM guidance WHERE pack = ?", (name,))
            keys = [(name, self._objects.records.save(db, record)) for record in waiting]
            db.executemany("INSERT INTO guidance VALUES (?, ?)", keys)

    def seen(self, name: str) -> tuple[DevRecord, ...]:
        """All that was ever seen under a pack, whichever of its versions is in hand."""
        with self.read():
            records = [*self.load(self.head(name)).guided_by, *self.guidance(name)]
        return merged_records(record.as_seen() for record in records)

    def guidance(self, name: str) -> list[DevRecord]:
        """The records that the pack's next version will gain."""
        with self.read() as db:
            keys = db.execute("SELECT record FROM guidance WHERE pack = ?", (name,)).fetchall()
            return [self._objects.records.load(db, key) for (key,) in keys]

    def undo(self, version: Version, message: str | None = None) -> Version:
        """Take back one version's change and keep the later ones. Undoing the result redoes it."""

        def undone(latest: Pack) -> Pack:
            if version.number == 1:
                raise WorkbenchError(f"{version.ref} is the first version, so there is nothing to go back to")
            return merge(self.load(version), self.parent(version), latest, self.head(version.pack).ref)

        return self.edit(version.pack, undone, message or f"Undo {version.ref}")

    def revert(self, version: Version, message: str | None = None) -> Version:
        """Make a new version with an old one's content."""
        return self.commit(version.pack, self.load(version), message or f"Revert to {version.ref}")

    def fork(self, pack: Pack, name: str, message: str) -> Version:
        """Start a new pack. Unlike `commit`, this never adds to one that exists."""
        with self.transaction():
            if self.find(name):
                raise WorkbenchError(f"there is already a pack {name!r}; choose another name")
            return self.commit(name, pack, message)

    def tag(self, version: Version, name: str, *, move: bool = False) -> None:
        check_tag(name)
        with self.transaction() as db:
            key = (version.pack, name)
            taken = db.execute("SELECT number FROM tags WHERE pack = ? AND name = ?", key).fetchone()
            if taken and taken[0] != version.number and not move:
                raise WorkbenchError(f"the tag {name!r} is on {version.pack}@{taken[0]}; --move moves it")
            db.execute("REPLACE INTO tags VALUES (?, ?, ?)", (*key, version.number))

    def untag(self, pack: str, name: str) -> Version:
        """Remove a tag, and return the version that had it."""
        check_tag(name)
        version = self.version(pack, name)
        with self.transaction() as db:
            db.execute("DELETE FROM tags WHERE pack = ? AND name = ?", (pack, name))
        return version

    def record_audit(self, result: Document, before: Version | None, after: Version) -> None:
        """Keep the summary of an `audit --json` document with the versions that it compared."""
        earlier = (before.pack, before.number) if before else (None, None)
        row = (after.pack, after.number, *earlier, now(), json.dumps(summarize(result), allow_nan=False))
        with self.transaction() as db:
            db.execute("INSERT INTO audits VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)

    def import_audit(self, summary: Document, version: Version) -> None:
        """Keep a summary that came in a file, marked as imported."""
        text = json.dumps(summary | {"imported": True}, allow_nan=False)
        row = (version.pack, version.number, summary.get("time") or now(), text)
        with self.transaction() as db:
            db.execute("INSERT INTO audits VALUES (NULL, ?, ?, NULL, NULL, ?, ?)", row)

    def audits(self, name: str) -> dict[int, list[Document]]:
        """The summaries of each audited version, the first first, by version number. A rerun stands once."""
        found: dict[int, list[Document]] = {}
        with self.read() as db:
            query = "SELECT number, time, summary FROM audits WHERE pack = ? ORDER BY id"
            for number, time, text in db.execute(query, (name,)):
                audit, listed = json.loads(text) | {"time": time}, found.setdefault(number, [])
                first = next((earlier for earlier in listed if is_same_audit(audit, earlier)), None)
                if first is None:
                    listed.append(audit)
                elif "imported" not in audit:  # It has now been made here too.
                    first.pop("imported", None)
        return found

    def audits_of(self, content: str, version: Version | None) -> list[Document]:
        """A version's audits, after those that found harm in the same content (a `pack_hash`) elsewhere."""
        with self.read() as db:
            names = db.execute(
                "SELECT DISTINCT pack FROM audits WHERE instr(summary, ?)", (content,)
            ).fetchall()
            harms = [
                audit
                for (name,) in names
                for audits in self.audits(name).values()
                for audit in audits
                if audit["verdict"] == "harmed" and audit.get("after", {}).get("hash") == content
            ]
            listed = self.audits(version.pack).get(version.number, []) if version else []
        return [*(audit for audit in harms if not any(is_same_audit(audit, a) for a in listed)), *listed]

    def settings(self, name: str) -> dict[str, Any]:
        """What front ends remember about a pack. Settings have no history and are never exported."""
        with self.read() as db:
            rows = db.execute("SELECT name, value FROM settings WHERE pack = ?", (name,))
            return {key: json.loads(value) for key, value in rows}

    def remember(self, name: str, /, **settings: object) -> None:
        """Set some of a pack's settings to JSON values."""
        with self.transaction() as db:
            rows = [(name, key, json.dumps(value)) for key, value in settings.items()]
            db.executemany("REPLACE INTO settings VALUES (?, ?, ?)", rows)

    def _versions(self, where: str, *values: object, limit: int | None = None) -> list[Version]:
        query = f"{_VERSIONS} WHERE {where} ORDER BY number DESC LIMIT ?"
        with self.read() as db:
            rows = db.execute(query, (*values, -1 if limit is None else limit)).fetchall()
        return [
            Version(pack, number, digest, message, author, time, tuple(sorted(json.loads(tags))))
            for pack, number, digest, message, author, time, tags in rows
        ]

    def check_new_name(self, name: str) -> None:
        check_name(name, "pack")
        if Path(name).suffix.lower() in DESCRIPTOR_SUFFIXES or os.path.isfile(name):
            raise WorkbenchError(
                f"{name!r} is a file's name, so it cannot name a new pack; "
                "to edit a file, import it under a name, and export it afterwards"
            )
        for other in self.names():
            if fold(other) == fold(name):
                raise WorkbenchError(
                    f"there is already a pack {other!r}; spell it so, or choose another name"
                )
