"""Variants for failing slices, in the vocabulary's plain words."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from audits.improve.loop.additions import DESCRIPTORS_A_VARIANT, levelled, name_after, pruned
from audits.improve.loop.screening import Wording, without_flagged
from audits.improve.loop.weak import failing_slices
from audits.improve.naming import Namer, Word
from audits.improve.tuning.fitting import CLOSE, Objective
from audits.improve.tuning.lesson import Lesson
from descriptor_store.authoring.similarity import wording
from descriptor_store.common.text import fold
from descriptor_store.pack import Descriptor, Origin, Pack, Variant
from descriptor_store.prompts import spoken

_MOST_SLICES = 150
# A variant wins more kinds of image than its slice had, so its words need less of their vote.
_STRICTNESS_ON_IMAGES_WON = 0.7
_FEWEST_WON = 2
_ORIGIN = Origin("vocabulary", unread=True)


@dataclass(frozen=True)
class _Look:
    """One way that a class looks, in words.

    Its variant is named "shirt (plaid)", or by the words alone, as "ruffled skirt, red". The second helps
    where the class's name is what draws another class's images.
    """

    label: int
    words: Sequence[Word]
    names_its_class: bool

    def variant(self, pack: Pack) -> Variant:
        class_name, first_of_a_kind = pack.classes[self.label].name, dict[str, str]()
        for word in self.words:
            first_of_a_kind.setdefault(word.kind, word.text)
        name = name_after(class_name, self.words[0].text)
        texts = (_text(pack, self.label, word) for word in self.words)
        return Variant(
            name if self.names_its_class else ", ".join(first_of_a_kind.values()),
            tuple(Descriptor(text, origin=_ORIGIN) for text in texts),
        )


def with_slice_variants(pack: Pack, lesson: Lesson, namer: Namer, turned_down: Collection[Wording]) -> Pack:
    """The pack with those variants for its failing slices that a fit has a use for."""
    # Words alone, such as "red", also fit the images of a class that dev cannot speak for.
    looks, forms = [], (True,) if lesson.guarded.any() else (True, False)
    for found in failing_slices(pack, lesson, _MOST_SLICES):
        name = pack.classes[found.label].name
        true = namer.plain_words(found.label, found.members)
        if words := [w for w in true if (name, wording(_text(pack, found.label, w))) not in turned_down]:
            looks += [_Look(found.label, words[:DESCRIPTORS_A_VARIANT], form) for form in forms]
    draft = pruned(_with_looks(pack, looks, lesson), pack, lesson)
    if draft.classes == pack.classes:
        return pack
    return _with_looks(pack, [*_still_true(looks, draft, lesson, namer)], lesson)


def _still_true(looks: Sequence[_Look], draft: Pack, lesson: Lesson, namer: Namer) -> Iterator[_Look]:
    """The looks that the draft kept, with those of its words that hold for the images which each one wins."""
    by_name = {(look.label, look.variant(draft).name): look for look in reversed(looks)}
    fitted = lesson.engine.prototypes(Objective(draft, lesson).fit(CLOSE).pack)
    best_rows = np.concatenate(
        [np.where(is_right, block, -np.inf).argmax(axis=1) for _, block, is_right in lesson.blocks(fitted)]
    )
    for row in draft.rows():
        look, won = by_name.get((row.class_index, row.variant.name)), np.flatnonzero(best_rows == row.index)
        if look and len(won) >= _FEWEST_WON:
            true = {word.text for word in namer.plain_words(look.label, won, _STRICTNESS_ON_IMAGES_WON)}
            kept = {descriptor.text for descriptor in row.variant.descriptors}
            if words := [w for w in look.words if w.text in true and _text(draft, look.label, w) in kept]:
                yield replace(look, words=words)


def _with_looks(pack: Pack, looks: Sequence[_Look], lesson: Lesson) -> Pack:
    classes = list(pack.classes)
    for look in looks:
        cls, variant = classes[look.label], look.variant(pack)
        if fold(variant.name or "") not in map(fold, cls.variant_names):
            classes[look.label] = replace(cls, variants=(*cls.variants, variant))
    return levelled(without_flagged(replace(pack, classes=tuple(classes)), pack, lesson.engine), pack, lesson)


def _text(pack: Pack, label: int, word: Word) -> str:
    """A pack of whole sentences has no template to put a word in."""
    if "{name}" in pack.template:
        return word.text
    return f"a photo of {spoken(pack.classes[label].name)}, with {word.text}."
