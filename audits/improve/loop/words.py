"""The vocabulary's words as descriptors, and those of them that a pack's own variants gain."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from audits.arrays import Indices
from audits.improve.loop.screening import Wording, without_flagged
from audits.improve.loop.weak import failing_variants
from audits.improve.naming import Namer, Word
from audits.improve.tuning.lesson import Lesson
from descriptor_store.authoring.similarity import wording
from descriptor_store.pack import Descriptor, Origin, Pack, PackRow, Variant
from descriptor_store.prompts import spoken

_ORIGIN = Origin("vocabulary", unread=True)


@dataclass(frozen=True)
class WordSource:
    """Finds the plain words for some images, less those that a person has `turned_down` for their class."""

    namer: Namer
    turned_down: Collection[Wording]

    def words(self, pack: Pack, label: int, images: Indices, strictness: float = 1) -> list[Word]:
        name = pack.classes[label].name
        return [
            word
            for word in self.namer.plain_words(label, images, strictness)
            if (name, wording(descriptor_of(word, pack, label).text)) not in self.turned_down
        ]


def descriptor_of(word: Word, pack: Pack, label: int) -> Descriptor:
    """A pack of whole sentences has no template to put a word in."""
    sentence = f"a photo of {spoken(pack.classes[label].name)}, with {word.text}."
    return Descriptor(word.text if "{name}" in pack.template else sentence, origin=_ORIGIN)


def with_true_words(pack: Pack, lesson: Lesson, source: WordSource) -> Pack:
    """The pack with the words that are true of each failing variant's images added to that variant."""
    rows = pack.rows()
    found = {
        index: source.words(pack, rows[index].class_index, images)
        for index, images in failing_variants(pack, lesson).items()
        # A person's variant that is scored by its name alone would stop being that.
        if rows[index].variant.descriptors or not rows[index].variant.name
    }
    # A word of two classes does not tell them apart, so it goes to the one that it fits best.
    claims = sorted((word.contrast, word.text, rows[i].class_index) for i in found for word in found[i])
    owners = {text: label for _, text, label in claims}

    def extended(row: PackRow) -> Variant:
        label = row.class_index
        new = [descriptor_of(w, pack, label) for w in found.get(row.index, ()) if owners[w.text] == label]
        return replace(row.variant, descriptors=(*row.variant.descriptors, *new))

    return without_flagged(pack.map_rows(extended), pack, lesson.engine)
