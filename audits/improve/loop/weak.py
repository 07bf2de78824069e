"""The slices that a pack fails."""

from dataclasses import dataclass

from audits.arrays import Indices
from audits.improve.naming import Namer
from audits.improve.slices import slices_within
from audits.improve.tuning.lesson import Lesson
from audits.improve.vocabulary import Vocabulary
from descriptor_store.pack import Pack

# An image that wins by less than this many logits stands for others like it that lose.
_SAFE_MARGIN = 1.0
_FEWEST_IMAGES, _FEWEST_AT_RISK = 5, 2


@dataclass(frozen=True, eq=False)
class FailingSlice:
    """Look-alike images of one class, the most typical first, and how many are lost or nearly so."""

    label: int
    members: Indices
    at_risk: int


def failing_slices(pack: Pack, lesson: Lesson, most: int) -> list[FailingSlice]:
    """The slices with the most images at risk. Images that a protected class takes are not to be won."""
    margins = lesson.margins(lesson.without_protected(lesson.engine.prototypes(pack)))
    failing = []
    for found in slices_within(lesson.vectors, lesson.labels.classes, margins > 0):
        at_risk = int((margins[found.members] < _SAFE_MARGIN).sum())
        if found.label is not None and len(found.members) >= _FEWEST_IMAGES and at_risk >= _FEWEST_AT_RISK:
            failing.append(FailingSlice(found.label, found.members, at_risk))
    return sorted(failing, key=lambda found: -found.at_risk)[:most]


def namer_of(lesson: Lesson, vocabulary: Vocabulary) -> Namer:
    return Namer(lesson.engine, vocabulary, lesson.vectors, lesson.labels.classes, lesson.start.class_names)
