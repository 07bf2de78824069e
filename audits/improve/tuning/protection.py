"""Holding the classes that have no dev images level with the rest."""

from dataclasses import replace

import numpy as np

from audits.arrays import Float32Array, Indices
from audits.improve.tuning.lesson import Lesson
from audits.improve.tuning.numbers import offset_key, rounded_offset
from descriptor_store.pack import Pack

_NEAREST_SHARE, _FEWEST_NEAREST = 0.05, 5


class Protection:
    """Gives each class without images the offset that keeps its mean margin on the images nearest to it.

    Those images are the best stand-ins for its own. Its rival on each is the best class that has images.
    """

    def __init__(self, lesson: Lesson) -> None:
        self._lesson = lesson
        self._classes = np.flatnonzero(lesson.protected)
        self._count = max(round(_NEAREST_SHARE * len(lesson.vectors)), _FEWEST_NEAREST)
        if len(self._classes):
            margins = self._margins(lesson.start)
            self._nearest = self._highest(margins)
            self._before = _mean_at(margins, self._nearest)

    def applied(self, pack: Pack) -> Pack:
        if not len(self._classes):
            return pack
        margins = self._margins(pack)
        # The images that were nearest overstate a loss, as fits aim at them. Those now nearest understate it.
        after = (_mean_at(margins, self._nearest) + _mean_at(margins, self._highest(margins))) / 2
        shifts = dict(zip(self._classes.tolist(), (self._before - after).tolist()))
        classes = list(pack.classes)
        for row in pack.rows():
            if row.class_index in shifts and offset_key(row) not in self._lesson.held:
                cls = classes[row.class_index]
                moved = replace(
                    row.variant, offset=rounded_offset(row.variant.offset + shifts[row.class_index])
                )
                variants = tuple(moved if variant is row.variant else variant for variant in cls.variants)
                classes[row.class_index] = replace(cls, variants=variants)
        return replace(pack, classes=tuple(classes))

    def _margins(self, pack: Pack) -> Float32Array:
        """Every image's margin for each of the protected classes."""
        lesson = self._lesson
        prototypes = lesson.engine.prototypes(pack)
        margins = np.empty((len(lesson.vectors), len(self._classes)), np.float32)
        for span, block, _ in lesson.blocks(prototypes):
            by_class = np.maximum.reduceat(block, prototypes.class_starts, axis=1)
            margins[span] = by_class[:, self._classes] - by_class[:, lesson.seen].max(axis=1, keepdims=True)
        return margins

    def _highest(self, margins: Float32Array) -> Indices:
        return np.argsort(-margins, axis=0, kind="stable")[: self._count].copy()


def _mean_at(margins: Float32Array, images: Indices) -> Float32Array:
    return np.asarray(np.take_along_axis(margins, images, axis=0).mean(axis=0))
