"""The state from which an imported file is merged, also if this store never held it.

One import can bring many versions at once. If a later file branched off between them, a merge from an
earlier state would bring back what the rest of them removed.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import listing
from descriptor_store.formats.pack_file import Mark, PackFile
from descriptor_store.history import Store, Version
from descriptor_store.history.lineage import Base, Lineage
from descriptor_store.import_origins import without_origins
from descriptor_store.pack import Pack, PackClass
from descriptor_store.pairing import pair_classes


class _Side:
    """A pack, and where the marks of its versions stand. A mark at the top may have changed anything."""

    def __init__(self, pack: Pack, marks: Iterable[Mark]) -> None:
        self.pack = pack
        self._ids: dict[str, set[str]] = defaultdict(set)
        names = set(pack.class_names)
        for mark in marks:
            self._ids[mark.class_name if mark.class_name in names else ""].add(mark.id)

    def ids(self, cls: PackClass | None = None) -> set[str]:
        """The versions that may have changed this class or, without one, the list of classes."""
        return self._ids[""] | (self._ids[cls.name] if cls else set())

    def partners(self, pack: Pack) -> dict[int, PackClass]:
        """Its classes, by their positions in `pack`."""
        pairs = pair_classes(pack.classes, self.pack.classes)
        return {old: self.pack.classes[new] for new, old in pairs.items()}


def base_of(store: Store, head: Version, file: PackFile, file_name: str) -> tuple[Base | None, list[str]]:
    """What the file and the pack were both made from, if anything, and notes on that."""
    lineage = Lineage(store, head)
    held, shared = lineage.base_of(file), lineage.ids() & {mark.id for mark in file.lineage}
    unheld = shared - held.ids if held else shared
    if not unheld:
        return held, []

    # What a side has not changed since the shared state is still as it was there.
    ours, theirs = _Side(store.load(head), lineage.marks()), _Side(file.pack, file.lineage)
    if held and not unheld & (ours.ids() | theirs.ids()):
        outline = held.pack
    elif theirs.ids() <= shared:
        outline = theirs.pack
    elif ours.ids() <= shared or _is_alike(ours.pack, theirs.pack):
        outline = ours.pack
    else:
        raise _no_base(file_name, head, "the list of classes or the settings")

    our_classes, their_classes = ours.partners(outline), theirs.partners(outline)
    classes, unclear, passed_over = [], [], []
    for position, cls in enumerate(outline.classes):
        our, their = our_classes.get(position), their_classes.get(position)
        if not unheld & (ours.ids(our) | theirs.ids(their)):
            classes.append(cls)
        elif their and theirs.ids(their) <= shared:
            classes.append(their)
            if their != our:
                passed_over.append(repr(their.name))
        elif our and (ours.ids(our) <= shared or our == their):
            classes.append(our)
        elif our or their:
            unclear.append(repr(cls.name))
    if unclear:
        raise _no_base(file_name, head, listing(unclear))
    notes = []
    if passed_over:
        notes.append(
            f"{file_name} has an older state of {listing(passed_over)} than {head.ref}, so nothing is taken "
            "from there, not even an edit by hand"
        )
    return Base("a version in another store", replace(outline, classes=tuple(classes)), None), notes


def _is_alike(one: Pack, other: Pack) -> bool:
    return without_origins(one) == without_origins(other)


def _no_base(file_name: str, head: Version, what: str) -> WorkbenchError:
    return WorkbenchError(
        f"{file_name} and {head.ref} both changed {what} since a version that this store never held, so an "
        "addition cannot be told from a removal and nothing was saved. Have its author import your export "
        "and send theirs again, merge from a REF with --base, or take the file as it is with --replace"
    )
