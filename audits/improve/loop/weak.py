"""The slices, groups and variants that a pack fails."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from audits.arrays import Float32Array, Indices, positions_by_value
from audits.improve.naming import Namer
from audits.improve.slices import slices_within
from audits.improve.tuning.lesson import Lesson
from audits.improve.vocabulary import Vocabulary
from audits.scoring.prototypes import Prototypes
from descriptor_store.pack import Pack

# An image that wins by less than this many logits stands for others like it that lose.
_SAFE_MARGIN = 1.0
_FEWEST_IMAGES, _FEWEST_AT_RISK = 5, 2


@dataclass(frozen=True, eq=False)
class FailingSlice:
    """Look-alike images of one class, the most typical first, of which some are lost or nearly so."""

    label: int
    members: Indices


def failing_slices(pack: Pack, lesson: Lesson, most: int) -> list[FailingSlice]:
    """The slices with the most images at risk."""
    margins = _margins(lesson.engine.prototypes(pack), lesson)
    slices = slices_within(lesson.vectors, lesson.labels.classes, margins > 0)
    return _weakest((found.members for found in slices), margins, lesson)[:most]


def failing_groups(pack: Pack, lesson: Lesson, most: int) -> list[FailingSlice]:
    """Likewise the groups within each class, if the data has groups. Their images are in no order."""
    if not np.ptp(lesson.groups):
        return []
    margins = _margins(lesson.engine.prototypes(pack), lesson)
    return _weakest(positions_by_value(lesson.cells).values(), margins, lesson)[:most]


def failing_variants(pack: Pack, lesson: Lesson) -> dict[int, Indices]:
    """The rows that have images at risk, each with all the images for which it is its class's best."""
    prototypes = lesson.engine.prototypes(pack)
    margins = _margins(prototypes, lesson)
    # An image speaks only for the first of its labels.
    by_row = {
        row: images[lesson.labels.classes[images] == prototypes.classes[row]]
        for row, images in lesson.images_by_row(prototypes).items()
    }
    return {row: images for row, images in by_row.items() if _is_failing(margins[images])}


def namer_of(lesson: Lesson, vocabulary: Vocabulary) -> Namer:
    return Namer(lesson.engine, vocabulary, lesson.vectors, lesson.labels.classes, lesson.start.class_names)


def _margins(prototypes: Prototypes, lesson: Lesson) -> Float32Array:
    """Images that a protected class takes are not to be won."""
    return lesson.margins(lesson.without_protected(prototypes))


def _weakest(sets: Iterable[Indices], margins: Float32Array, lesson: Lesson) -> list[FailingSlice]:
    failing = [images for images in sets if _is_failing(margins[images])]
    failing.sort(key=lambda images: -int((margins[images] < _SAFE_MARGIN).sum()))
    return [FailingSlice(int(lesson.labels.classes[images[0]]), images) for images in failing]


def _is_failing(margins: Float32Array) -> bool:
    return len(margins) >= _FEWEST_IMAGES and bool((margins < _SAFE_MARGIN).sum() >= _FEWEST_AT_RISK)
