"""Variants for failing slices, in the vocabulary's words."""

from collections.abc import Collection
from dataclasses import replace

from audits.improve.loop.additions import DESCRIPTORS_A_VARIANT, levelled
from audits.improve.loop.screening import Wording, without_flagged
from audits.improve.loop.weak import failing_slices
from audits.improve.loop.words import Describer
from audits.improve.tuning.lesson import Lesson
from descriptor_store.authoring.similarity import wording
from descriptor_store.common.text import fold
from descriptor_store.pack import Descriptor, Origin, Pack, Variant
from descriptor_store.prompts import spoken

_MOST_SLICES = 150
_ORIGIN = Origin("vocabulary", unread=True)


def with_slice_variants(
    pack: Pack, lesson: Lesson, describer: Describer, turned_down: Collection[Wording]
) -> Pack:
    """The pack with a new variant for each failing slice that there are words for."""
    classes = list(pack.classes)
    # A word that describes two classes does not tell them apart, so it goes to the first that needs it.
    owners = {wording(d.text): row.class_index for row in pack.rows() for d in row.variant.descriptors}
    for found in failing_slices(pack, lesson, _MOST_SLICES):
        cls = classes[found.label]
        texts: dict[str, str] = {}
        for word in describer.words(found.label, found.members):
            text = word if "{name}" in pack.template else f"a photo of {spoken(cls.name)}, with {word}."
            is_free = owners.get(wording(text), found.label) == found.label
            if (
                is_free
                and (cls.name, wording(text)) not in turned_down
                and len(texts) < DESCRIPTORS_A_VARIANT
            ):
                texts[word] = text
        taken = set(map(fold, cls.variant_names))
        names = [name for word in texts if fold(name := f"{cls.name} ({word})") not in taken]
        if names:
            variant = Variant(names[0], tuple(Descriptor(text, origin=_ORIGIN) for text in texts.values()))
            classes[found.label] = replace(cls, variants=(*cls.variants, variant))
            owners |= {wording(text): found.label for text in texts.values()}
    return levelled(without_flagged(replace(pack, classes=tuple(classes)), pack, lesson.engine), pack, lesson)
