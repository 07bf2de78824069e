"""Text that `improve` may not add: what lint flags, and what a person has turned down."""

from collections.abc import Iterable
from dataclasses import replace

from audits.engine import Engine
from descriptor_store.authoring.lint.linter import Linter
from descriptor_store.authoring.removals import removed_text
from descriptor_store.authoring.similarity import wording
from descriptor_store.history import Store
from descriptor_store.pack import Pack, PackRow, Variant
from descriptor_store.sharing.rejections import rejected_in_review

# A class's name, and the `wording` of a descriptor or of its caption.
Wording = tuple[str, str]


def turned_down(store: Store, pack_names: Iterable[str]) -> set[Wording]:
    """What was rejected for these stored packs, or removed from them."""
    heads = [head for head in map(store.find, pack_names) if head]
    rejected = {(r.class_name, wording(r.text)) for head in heads for r in rejected_in_review(store, head)}
    return rejected | {(r.class_name, wording(r.text)) for head in heads for r in removed_text(store, head)}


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
