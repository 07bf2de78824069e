"""Which versions a pack descends from, and the latest state that it shares with a file.

Each version has a mark. An export lists the marks of all versions behind it, also those made in other stores.
"""

import json
from dataclasses import dataclass, replace
from typing import NamedTuple

from descriptor_store.formats.pack_file import Mark, PackFile
from descriptor_store.history.objects import edited_classes
from descriptor_store.history.store import Store
from descriptor_store.history.versions import Version
from descriptor_store.pack import Pack
from descriptor_store.pack_json import content_hash, pack_hash

_MARK_DIGITS = 12


@dataclass(frozen=True)
class Base:
    """A state from which a file was made. It has no version if it was a file that had to be merged."""

    label: str
    pack: Pack
    version: Version | None


class _Import(NamedTuple):
    number: int
    hash: str
    lineage: frozenset[Mark]
    is_copy: bool


class Lineage:
    """The marks of a stored pack, up to a version."""

    def __init__(self, store: Store, last: Version) -> None:
        self._store, self._last = store, last
        query = (
            "SELECT number, hash, lineage, is_copy FROM imports WHERE pack = ? AND number <= ? ORDER BY id"
        )
        with store.read() as db:
            self._versions = store.log(last.pack)[::-1][: last.number]
            self._imports = [
                _Import(
                    number,
                    key,
                    frozenset(Mark(m["class_name"], m["id"]) for m in json.loads(marks)),
                    bool(is_copy),
                )
                for number, key, marks, is_copy in db.execute(query, (last.pack, last.number))
            ]
        copies = {each.number for each in self._imports if each.is_copy}
        self._ids: dict[Version, str] = {}
        chained = ""  # A revert repeats a version's hash, and must not repeat its mark.
        for version in self._versions:
            chained = content_hash([chained, version.hash])
            if version.number not in copies:
                self._ids[version] = chained[:_MARK_DIGITS]

    def ids(self) -> set[str]:
        return {*self._ids.values(), *(mark.id for each in self._imports for mark in each.lineage)}

    def marks(self) -> frozenset[Mark]:
        """Each mark at the classes that its version edited, so that git can merge edits to different ones."""
        marks = {mark for each in self._imports for mark in each.lineage}
        with self._store.read() as db:
            for parent, version in zip([None, *self._versions], self._versions):
                if version in self._ids:
                    edited = edited_classes(db, parent.hash, version.hash) if parent else []
                    marks.update(Mark(name, self._ids[version]) for name in edited or [""])
        return frozenset(marks)

    def base_of(self, file: PackFile) -> Base | None:
        """The version or imported file that has most of this file's marks, and none that it lacks."""
        ids, places = {mark.id for mark in file.lineage}, {"", *file.pack.class_names}
        candidates: list[tuple[int, str, Version]] = []
        if shared := [version for version, mark in self._ids.items() if mark in ids]:
            known = Lineage(self._store, shared[-1]).ids()
            candidates.append((len(known & ids), shared[-1].ref, shared[-1]))
        for each in self._imports:
            # A class that was cut out of the file by hand took its marks along.
            if all(mark.id in ids for mark in each.lineage if mark.class_name in places):
                version = self._versions[each.number - 1]
                label = version.ref if each.is_copy else f"the file imported at {version.ref}"
                count = len(ids & {mark.id for mark in each.lineage})
                candidates.append(
                    (count, label, version if each.is_copy else replace(version, hash=each.hash))
                )
        # Of equals the first wins: a later one is that state with someone's edits by hand.
        count, label, state = max(candidates, key=lambda candidate: candidate[0], default=(0, "", self._last))
        return (
            Base(label, self._store.load(state), state if state in self._versions else None)
            if count
            else None
        )


def record_import(store: Store, file: PackFile, head: Version | None, version: Version) -> None:
    """Note that `version`, which follows or still is `head`, has taken in this file."""
    if not file.lineage:
        return
    known = Lineage(store, head).ids() if head else set()
    saved = store.load(version)
    is_same = (pack_hash(saved), saved.model) == (pack_hash(file.pack), file.pack.model)
    is_copy = version != head and is_same and known < {mark.id for mark in file.lineage}
    with store.transaction() as db:
        marks = json.dumps([mark._asdict() for mark in sorted(file.lineage)])
        if not db.execute(
            "SELECT 1 FROM imports WHERE pack = ? AND lineage = ?", (version.pack, marks)
        ).fetchone():
            row = (version.pack, version.number, store.keep(file.pack), marks, is_copy)
            db.execute("INSERT INTO imports VALUES (NULL, ?, ?, ?, ?, ?)", row)
