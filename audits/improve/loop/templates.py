"""How a pack's prompts are worded: the template that fits best, and captions for bare names."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from audits.embedding.prompts import OverlongPrompts
from audits.improve.loop.screening import Wording
from audits.improve.tuning.fitting import GENTLE, Objective
from audits.improve.tuning.lesson import Lesson
from descriptor_store.authoring.similarity import wording
from descriptor_store.common.text import fold
from descriptor_store.pack import Pack, PackClass, Variant
from descriptor_store.prompts import TEMPLATES, spoken
from descriptor_store.tokens import overlong_count


def has_choice(pack: Pack) -> bool:
    """Whether a pack can be worded in another way as it stands."""
    return _takes_a_template(pack) or any(map(_is_bare, pack.classes))


def with_captions(pack: Pack, lesson: Lesson, turned_down: Collection[Wording]) -> Pack:
    """The pack with a variant such as "a photo of a pug" for each class that starts as a bare name.

    No template reaches a bare name, and the model learnt from captions.
    """
    classes = list(pack.classes)
    for index, (cls, start) in enumerate(zip(pack.classes, lesson.start.classes)):
        # A caption would undo an offset that a person gave the bare name.
        is_refused = (cls.name, wording(cls.caption)) in turned_down or (cls.name, None, None) in lesson.held
        has_one = "photo of" in fold(spoken(cls.name)) or fold(cls.caption) in map(fold, cls.variant_names)
        if _is_bare(start) and not (
            is_refused or has_one or overlong_count(cls.caption, lesson.engine.model)
        ):
            classes[index] = replace(cls, variants=(*cls.variants, Variant(cls.caption)))
    return replace(pack, classes=tuple(classes))


def with_best_template(pack: Pack, lesson: Lesson) -> Pack:
    """The pack under the template whose fit has the least loss. A tie keeps the one that it has."""
    if not _takes_a_template(pack):
        return pack
    # Putting the descriptor first changes a class too much for stand-ins to protect it.
    others = [t for t in TEMPLATES if not (t.startswith("{descriptor}") and lesson.guarded.any())]
    losses = {}
    for template in dict.fromkeys([pack.template, *others]):
        with suppress(OverlongPrompts):  # A template that makes any prompt too long is no candidate.
            losses[template] = Objective(replace(pack, template=template), lesson).fit(GENTLE).loss
    return replace(pack, template=min(losses, key=losses.__getitem__))


def _takes_a_template(pack: Pack) -> bool:
    """Whole sentences take none, and neither do bare names."""
    return "{name}" in pack.template and pack.descriptor_count > 0


def _is_bare(cls: PackClass) -> bool:
    return len(cls.variants) == 1 and not cls.variants[0].descriptors
