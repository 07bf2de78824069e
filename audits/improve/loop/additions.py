"""Putting candidate text into a pack, and keeping only the little of it that helps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from audits.improve.tuning.fitting import GENTLE, Objective
from audits.improve.tuning.lesson import Lesson
from audits.improve.tuning.numbers import rounded_offset
from audits.improve.tuning.protection import Protection
from descriptor_store.common.text import fold
from descriptor_store.pack import Descriptor, Pack, PackRow, Variant

DESCRIPTORS_A_VARIANT = 8
_ROOM_IN_A_FULL_VARIANT = 2
_LEAST_WEIGHT = 0.3
# A new variant must save this much of the loss, which is less than one image is worth.
# One whose name lacks its class's will match more images of other kinds, and so must save more.
_PRICE, _PRICE_WITHOUT_ITS_CLASS = 0.5, 2.0


def name_after(class_name: str, text: str) -> str:
    """The name of a variant that is called after one of its descriptors."""
    return f"{class_name} ({text.rstrip('.')})"


def levelled(pack: Pack, earlier: Pack, lesson: Lesson) -> Pack:
    """The pack with each variant that `earlier` lacks as high as its default one, on other classes' images.

    More words raise a prompt's score for any image, which says nothing about the class.
    """
    prototypes, labels = lesson.engine.prototypes(pack), lesson.labels.classes
    total, classes = lesson.vectors.sum(axis=0, dtype=np.float64), list(pack.classes)
    for index, (cls, old) in enumerate(zip(pack.classes, earlier.classes)):
        if new := cls.variants[len(old.variants) :]:
            members = lesson.vectors[labels == index]
            others = (total - members.sum(axis=0, dtype=np.float64)) / max(len(labels) - len(members), 1)
            means = prototypes.vectors[prototypes.classes == index] @ others
            offsets = means[0] + cls.variants[0].offset - means[len(old.variants) :]
            moved = (replace(variant, offset=rounded_offset(x)) for variant, x in zip(new, offsets))
            classes[index] = replace(cls, variants=(*cls.variants[: len(old.variants)], *moved))
    return replace(pack, classes=tuple(classes))


def pruned(pack: Pack, earlier: Pack, lesson: Lesson) -> Pack:
    """The pack without those additions to `earlier` that a fit has little use for. Nothing else changes."""
    if pack.classes == earlier.classes:
        return pack
    objective, rows = Objective(pack, lesson), pack.rows()
    # A bolder fit would stretch a few variants over images that their words do not suit.
    fit = objective.fit(GENTLE)
    old = {(row.class_index, row.variant.name): row.variant for row in earlier.rows()}
    prices = {
        row.index: _PRICE if fold(row.cls.name) in fold(row.name) else _PRICE_WITHOUT_ITS_CLASS
        for row in rows
        if (row.class_index, row.variant.name) not in old
    }
    idle = objective.idle_rows(fit, prices) | Protection(lesson).intruders(fit.pack, prices)
    fitted = fit.pack.rows()

    def kept(row: PackRow) -> Variant | None:
        present = old.get((row.class_index, row.variant.name), Variant()).descriptors
        added = _best_additions(row, fitted[row.index].weights, len(present))
        return None if row.index in idle else replace(row.variant, descriptors=(*present, *added))

    return pack.map_rows(kept)


def without_losers(pack: Pack, earlier: Pack, lesson: Lesson) -> Pack:
    """The pack without the new variants that are their class's best for no image, so none bears them out."""
    old = {(row.class_index, row.variant.name) for row in earlier.rows()}
    new = {
        r.index for r in pack.rows() if r.variant.descriptors and (r.class_index, r.variant.name) not in old
    }
    losers = new and new - set(lesson.images_by_row(lesson.engine.prototypes(pack)))
    return pack.map_rows(lambda row: None if row.index in losers else row.variant)


def _best_additions(row: PackRow, weights: Sequence[float], present: int) -> list[Descriptor]:
    """Of the descriptors after the first `present`, the heaviest that there is room for, in their order.

    One that a new variant is named after always stays.
    """
    room, descriptors = max(DESCRIPTORS_A_VARIANT - present, _ROOM_IN_A_FULL_VARIANT), row.variant.descriptors
    new_name = "" if present else row.variant.name or ""
    worth = {
        at: np.inf if descriptors[at].text.rstrip(".") in new_name else weights[at]
        for at in range(present, len(descriptors))
    }
    heaviest = sorted((at for at in worth if worth[at] >= _LEAST_WEIGHT), key=lambda at: -worth[at])
    return [descriptors[at] for at in sorted(heaviest[:room])]
