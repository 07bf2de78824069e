"""Text that `improve` may not add: what lint flags, and what a person has turned down."""

from collections.abc import Iterable
from dataclasses import replace

from audits.engine import Engine
from descriptor_store.authoring.lint.linter import Linter
from descriptor_store.authoring.queue import Queue
from descriptor_store.authoring.similarity import wording
from descriptor_store.history import Store
from descriptor_store.history.blame import classes_ever_held
from descriptor_store.pack import Pack, PackRow, Variant

# A class's name, and the `wording` of a descriptor, or of the name of a variant that has none.
Wording = tuple[str, str]


def turned_down(store: Store, pack_names: Iterable[str]) -> set[Wording]:
    """What was rejected for these stored packs, and what they once had and have no more."""
    found: set[Wording] = set()
    for name in filter(store.find, pack_names):
        queue = Queue(store, name)
        gone = {(o.class_name, wording(o.text)) for o in queue.offers if o.status == "rejected"}
        for cls in classes_ever_held(store, name):
            for variant in cls["variants"]:
                texts = [d["text"] for d in variant["descriptors"]] or [variant.get("name") or ""]
                gone |= {(cls["name"], wording(text)) for text in texts}
        rows = queue.pack.rows()
        present = ((row, [d.text for d in row.variant.descriptors] or [row.name]) for row in rows)
        found |= gone - {(row.cls.name, wording(text)) for row, texts in present for text in texts}
    return found


def without_flagged(pack: Pack, earlier: Pack, engine: Engine) -> Pack:
    """The pack without those additions to `earlier` that lint flags. A new variant goes with its last."""
    linter = Linter(pack, engine.model)
    old = {(row.class_index, row.variant.name): row.variant.descriptors for row in earlier.rows()}
    changed = (cls for cls, was in zip(pack.classes, earlier.classes) if cls != was)
    flagged = {(f.class_name, f.variant, f.index) for cls in changed for f in linter.check_class(cls.name)}

    def clear(row: PackRow) -> Variant | None:
        place = row.class_index, row.variant.name
        kept = tuple(
            descriptor
            for index, descriptor in enumerate(row.variant.descriptors)
            if index < len(old.get(place, ())) or (row.cls.name, row.variant.name, index) not in flagged
        )
        return replace(row.variant, descriptors=kept) if kept or place in old else None

    return pack.map_rows(clear)
