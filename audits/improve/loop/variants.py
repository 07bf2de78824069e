"""Variants for failing slices, in the vocabulary's plain words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from audits.improve.loop.additions import DESCRIPTORS_A_VARIANT, levelled, name_after, pruned
from audits.improve.loop.screening import without_flagged
from audits.improve.loop.weak import failing_groups, failing_slices
from audits.improve.loop.words import WordSource, descriptor_of
from audits.improve.naming import Word
from audits.improve.tuning.fitting import GENTLE, Objective
from audits.improve.tuning.lesson import Lesson
from descriptor_store.common.text import fold
from descriptor_store.pack import Pack, Variant

_MOST_SLICES = 150
# A variant wins more kinds of image than its slice had, so its words need less of their vote.
_STRICTNESS_ON_IMAGES_WON = 0.7
_FEWEST_WON = 2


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
        return Variant(
            name if self.names_its_class else ", ".join(first_of_a_kind.values()),
            tuple(descriptor_of(word, pack, self.label) for word in self.words),
        )


def with_slice_variants(pack: Pack, lesson: Lesson, source: WordSource) -> Pack:
    """The pack with those variants for its failing slices that a fit has a use for."""
    # Words alone, such as "red", also fit the images of a class that dev cannot speak for.
    looks, forms = [], (True,) if lesson.guarded.any() else (True, False)
    for found in (*failing_slices(pack, lesson, _MOST_SLICES), *failing_groups(pack, lesson, _MOST_SLICES)):
        words = source.words(pack, found.label, found.members)
        if words and not _has_a_variant_for(lesson.start, found.label, words[0]):
            looks += [_Look(found.label, words[:DESCRIPTORS_A_VARIANT], form) for form in forms]
    draft = pruned(_with_looks(pack, looks, lesson), pack, lesson)
    if draft.classes == pack.classes:
        return pack
    return _with_looks(pack, [*_still_true(looks, draft, lesson, source)], lesson)


def _has_a_variant_for(pack: Pack, label: int, word: Word) -> bool:
    """Whether an earlier run made one, which a person has since read or set a number on."""
    text = descriptor_of(word, pack, label).text
    named = pack.classes[label].variants[1:]
    added = (d for v in named for d in v.descriptors if d.origin and d.origin.kind == "vocabulary")
    return any(descriptor.text == text for descriptor in added)


def _still_true(looks: Sequence[_Look], draft: Pack, lesson: Lesson, source: WordSource) -> Iterator[_Look]:
    """The looks that the draft kept, with those of its words that hold for the images which each one wins."""
    by_name = {(look.label, look.variant(draft).name): look for look in reversed(looks)}
    rows, fitted = draft.rows(), lesson.engine.prototypes(Objective(draft, lesson).fit(GENTLE).pack)
    for index, won in lesson.images_by_row(fitted).items():
        row = rows[index]
        if (look := by_name.get((row.class_index, row.variant.name))) and len(won) >= _FEWEST_WON:
            true = source.words(draft, look.label, won, _STRICTNESS_ON_IMAGES_WON)
            kept = {w.text for w in true if descriptor_of(w, draft, look.label) in row.variant.descriptors}
            if words := [word for word in look.words if word.text in kept]:
                yield replace(look, words=words)


def _with_looks(pack: Pack, looks: Sequence[_Look], lesson: Lesson) -> Pack:
    classes = list(pack.classes)
    for look in looks:
        cls, variant = classes[look.label], look.variant(pack)
        if fold(variant.name or "") not in map(fold, cls.variant_names):
            classes[look.label] = replace(cls, variants=(*cls.variants, variant))
    return levelled(without_flagged(replace(pack, classes=tuple(classes)), pack, lesson.engine), pack, lesson)
