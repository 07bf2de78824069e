"""Text that `improve` may not add: what lint flags, and what a person has turned down."""

from collections.abc import Iterable
from dataclasses import replace

from audits.engine import Engine
from descriptor_store.authoring.lint.linter import Linter
from descriptor_store.authoring.queue import Queue
from descriptor_store.authoring.similarity import wording
from descriptor_store.history import Store
from descriptor_store.history.blame import classes_ever_held
from descriptor_store.pack import Pack

# A class's name, and the `wording` of a descriptor.
Wording = tuple[str, str]


def turned_down(store: Store, pack_names: Iterable[str]) -> set[Wording]:
    """What was rejected for these stored packs, and what they once had and have no more."""
    found: set[Wording] = set()
    for name in filter(store.find, pack_names):
        queue = Queue(store, name)
        gone = {(o.class_name, wording(o.text)) for o in queue.offers if o.status == "rejected"}
        for cls in classes_ever_held(store, name):
            gone |= {(cls["name"], wording(d["text"])) for v in cls["variants"] for d in v["descriptors"]}
        rows = queue.pack.rows()
        found |= gone - {(row.cls.name, wording(d.text)) for row in rows for d in row.variant.descriptors}
    return found


def without_flagged(pack: Pack, earlier: Pack, engine: Engine) -> Pack:
    """The pack without the descriptors that lint flags in the variants that `earlier` lacks."""
    linter, classes = Linter(pack, engine.model), list(pack.classes)
    for index, (cls, old) in enumerate(zip(pack.classes, earlier.classes)):
        if new := cls.variants[len(old.variants) :]:
            flagged = {(finding.variant, finding.text) for finding in linter.check_class(cls.name)}
            variants = list(old.variants)
            for variant in new:
                if clear := tuple(d for d in variant.descriptors if (variant.name, d.text) not in flagged):
                    variants.append(replace(variant, descriptors=clear))
            classes[index] = replace(cls, variants=tuple(variants))
    return replace(pack, classes=tuple(classes))
