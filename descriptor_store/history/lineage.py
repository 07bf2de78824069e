"""Which versions a pack descends from, and the latest state that it shares with a file.

Each version has a mark. An export lists the marks of all versions behind it, also those made in other stores.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from descriptor_store.formats.pack_file import Mark, PackFile
from descriptor_store.history.merge import Conflict, merge
from descriptor_store.history.objects import edited_classes
from descriptor_store.history.store import Store
from descriptor_store.history.versions import Version
from descriptor_store.pack import Pack
from descriptor_store.pack_json import content_hash, pack_hash

_MARK_DIGITS = 12


@dataclass(frozen=True)
class Base:
    """A state from which a file was made. `version` is the stored version that holds just that, if any."""

    label: str
    pack: Pack
    version: Version | None
    ids: frozenset[str] = frozenset()  # The marks of the versions that are in it.


class _Import(NamedTuple):
    """A file that a version took in. 0002_lineage.sql describes the fields."""

    number: int
    hash: str
    lineage: set[Mark]
    is_copy: bool


class _Ancestor(NamedTuple):
    """A stored state that a file descends from, with the marks that the two share."""

    ids: set[str]
    label: str
    state: Version


class Lineage:
    """The marks of a stored pack, up to a version."""

    def __init__(self, store: Store, last: Version) -> None:
        self._store = store
        self._versions = store.log(last.pack)[::-1][: last.number]
        self._imports = _imports(store, last)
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
        """The latest state that both this pack and the file descend from."""
        return self._base({mark.id for mark in file.lineage}, {"", *file.pack.class_names})

    def _base(self, ids: set[str], places: set[str]) -> Base | None:
        # Of equals the first wins: a later one is that state with someone's edits by hand.
        ancestors = sorted(self._ancestors(ids, places), key=lambda each: -len(each.ids))
        if not ancestors:
            return None
        covered, label, state = ancestors[0]
        base = Base(label, self._store.load(state), state if state in self._versions else None)
        for other in ancestors[1:]:
            if other.ids - covered:  # Files that crossed leave two latest states, whose merge is the base.
                below = self._base(covered & other.ids, places)
                start = below.pack if below else Pack()
                with suppress(Conflict):  # What they clash on is then left to the merge itself.
                    both = merge(start, base.pack, self._store.load(other.state), "")
                    base, covered = Base(f"{base.label} and {other.label}", both, None), covered | other.ids
        return replace(base, ids=frozenset(covered))

    def _ancestors(self, ids: set[str], places: set[str]) -> Iterator[_Ancestor]:
        """The latest version and every imported file that something with these marks descends from."""
        # A class that was cut out of the file by hand took its marks along.
        behind = [
            each
            for each in self._imports
            if all(m.id in ids or m.class_name not in places for m in each.lineage)
        ]
        if shared := [version for version, mark in self._ids.items() if mark in ids]:
            taken = {m.id for each in behind if each.number <= shared[-1].number for m in each.lineage}
            yield _Ancestor(ids & {*self._ids.values(), *taken}, shared[-1].ref, shared[-1])
        for each in behind:
            common, version = ids & {mark.id for mark in each.lineage}, self._versions[each.number - 1]
            if not common:
                continue
            if each.is_copy:
                yield _Ancestor(common, version.ref, version)
            else:
                label = f"the file imported at {version.ref}"
                yield _Ancestor(common, label, replace(version, hash=each.hash))


def _imports(store: Store, last: Version) -> list[_Import]:
    query = "SELECT number, hash, lineage, is_copy FROM imports WHERE pack = ? AND number <= ? ORDER BY id"
    with store.read() as db:
        return [
            _Import(number, key, {Mark(m["class_name"], m["id"]) for m in json.loads(marks)}, bool(is_copy))
            for number, key, marks, is_copy in db.execute(query, (last.pack, last.number))
        ]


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
