"""Bringing a descriptor file into the store."""

from dataclasses import dataclass, replace
from pathlib import Path

from descriptor_store import refs
from descriptor_store.audit_summaries import is_same_audit, portable_audit, standing
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import counted, printable
from descriptor_store.diff import PackDiff, diff_packs
from descriptor_store.formats import read_file, split_source
from descriptor_store.formats.pack_file import PackFile
from descriptor_store.history import Conflict, Store, Version, data_sets
from descriptor_store.history.lineage import Base, record_import
from descriptor_store.history.merge import merge
from descriptor_store.import_origins import as_imported
from descriptor_store.pack import Pack
from descriptor_store.pack_json import Document
from descriptor_store.sharing import bases, rejections

_MOST_REMOVALS_SHOWN = 20


@dataclass(frozen=True)
class Imported:
    """What an import did. `base` names what it merged from, and is None if the file replaced the pack."""

    version: Version
    previous: Version | None
    difference: PackDiff
    base: str | None
    notes: list[str]

    @property
    def removed(self) -> list[Document]:
        """Each class, variant and descriptor that went. A text with another in its place went too."""
        found = []
        for cls in self.difference.classes:
            for variant in cls.variants:
                place = {"class": cls.name, "variant": variant.name}
                if variant.after is None:
                    found.append(place | {"descriptor": None, "replaced_by": None})
                for d in variant.descriptors:
                    successor = d.after.text if d.after else None
                    if d.before and d.before.text != successor:
                        found.append(place | {"descriptor": d.before.text, "replaced_by": successor})
        return found

    def lines(self) -> list[str]:
        """What changed, what went, and the notes."""
        removed = self.removed
        lines = [self.difference.summary()] if self.difference else []
        lines += map(_removal_line, removed[:_MOST_REMOVALS_SHOWN])
        if (more := len(removed) - _MOST_REMOVALS_SHOWN) > 0:
            lines.append(f"  and {more:,} more, which the diff of {self.version.ref} lists")
        return [*lines, *(f"note: {note}" for note in self.notes)]


def _removal_line(removal: Document) -> str:
    place = f"class {removal['class']!r}"
    if removal["variant"]:
        place = f"variant {removal['variant']!r} of {place}"
    if removal["replaced_by"]:
        return f"  replaced {removal['descriptor']!r} by {removal['replaced_by']!r} in {place}"
    return (
        f"  removed {removal['descriptor']!r} from {place}" if removal["descriptor"] else f"  removed {place}"
    )


def import_file(
    store: Store,
    source: str | Path,
    name: str,
    *,
    message: str | None = None,
    classes: Path | None = None,
    dataset: str | None = None,
    base: str | None = None,
    replacing: bool = False,
) -> Imported:
    """Make the file a new pack, or a pack's next version.

    Unless `replacing`, a file that shows what it was made from, or whose `base` is named, is merged.
    """
    if base and replacing:
        raise WorkbenchError("--base merges and --replace does not; give only one")
    file_name = printable(split_source(source)[1].name)
    with store.transaction():
        head = store.head(name) if base else store.find(name)
        old = store.load(head) if head else Pack()
        start = _named_base(store, base) if base else None
        file = read_file(source, classes=classes, dataset=dataset, replaces=start.pack if start else old)
        notes: list[str] = []
        if head and not (start or replacing):
            start, notes = bases.base_of(store, head, file, file_name)
        file = replace(file, pack=as_imported(file.pack, file_name, start.pack if start else old))
        new = _merged(start, file.pack, old, head) if start and head else file.pack
        version = store.commit(name, new, message or f"Import {file_name}")
        record_import(store, file, head, version)

        if start and (kept := diff_packs(file.pack, new)):
            notes.append(
                f"{file_name} was made from {start.label}, so what was saved since is kept: "
                f"{kept.summary()}; --replace takes the file as it is"
            )
        elif head and version != head and not (start or replacing):
            notes.append(
                f"{file_name} does not show which version it was made from, so it replaces {head.ref}; "
                "to merge such a file, name that version with --base"
            )
        notes += _take_audits(store, file, version, start.version if start else None)
        if count := rejections.take_in(store, version, rejections.followed(file.rejections, file.pack, new)):
            notes.append(f"{counted(count, 'rejection')} imported")
    return Imported(version, head, diff_packs(old, new), start.label if start else None, notes)


def _named_base(store: Store, ref: str) -> Base:
    found = refs.resolve(ref, store)
    return Base(found.label, found.pack, found.version)


def _merged(base: Base, incoming: Pack, latest: Pack, head: Version) -> Pack:
    try:
        return merge(base.pack, incoming, latest, head.ref)
    except Conflict as conflict:
        advice = "“yours” is the file. Make the two agree, or take the file as it is with --replace."
        raise Conflict(conflict.clashes, f"{head.ref} (both were made from {base.label})", advice) from None


def _take_audits(store: Store, file: PackFile, version: Version, base: Version | None) -> list[str]:
    """Count every audit as a trial, and keep it with the new version or the base if it was made on that."""
    for audit in file.audits:
        if trial := data_sets.trial_of(audit):
            data_sets.keep_trial(store, trial)
    notes, holding = [], []
    for home in [version, base] if base else [version]:
        fitting = file.audits_of(store.load(home))
        known = [*map(portable_audit, store.audits(home.pack).get(home.number, []))]
        new = [audit for audit in fitting if not any(is_same_audit(audit, other) for other in known)]
        for audit in new:
            store.import_audit(audit, home)
        if new:
            notes.append(f"{counted(len(new), 'audit')} of {home.ref} imported: {standing(new)['verdict']}")
        holding += fitting
    return notes + file.notes_on_void_audits(holding, version.ref)
