"""Holding the classes that have no dev images level with the rest."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from audits.arrays import Float32Array, Indices
from audits.improve.tuning.lesson import Lesson
from audits.improve.tuning.numbers import offset_key, rounded_offset
from descriptor_store.pack import Pack, PackRow, Variant

_NEAREST_SHARE, _FEWEST_NEAREST = 0.05, 5
# A class is close if it loses the images nearest to it by less than this many logits, on average.
_CLOSE = 2.0
_SHARE_KEPT_IF_CLOSE, _MOST_CARE, _MOST_TAKEN_FOR_CARE = 0.9, 0.6, 0.08
# Slack begins a logit beyond that, and grows with the distance. The images given back win by the lead.
_NO_SLACK_WITHIN, _SLACK_A_LOGIT, _MOST_SLACK, _LEAD = 1.0, 1.5, 2.0, 0.5
# The standard deviation, in logits, of what a new variant may add to the scores of the stand-ins.
_MOST_UNEVEN = 0.6


class Protection:
    """Gives each class without images the offset that keeps its margin on the images nearest to it.

    Those images are the best stand-ins for its own. Its rival on each is the best class that has images.
    A scarce class is fitted like any other, and only raised if it ends below that offset.
    """

    def __init__(self, lesson: Lesson) -> None:
        self._lesson, self._scale = lesson, lesson.engine.model.logit_scale
        self._classes = np.flatnonzero(lesson.guarded)
        self._count = max(round(_NEAREST_SHARE * len(lesson.vectors)), _FEWEST_NEAREST)
        if len(self._classes):
            margins = self._margins(lesson.protected_fit or lesson.start)
            self._nearest, self._mean_before = self._highest(margins), margins.mean(axis=0)
            self._before = np.take_along_axis(margins, self._nearest, axis=0)
            # Among many classes, most of the stand-ins are far even from one that has a close rival.
            half_a_class = max(round(len(margins) / lesson.seen.sum() / 2), 1)
            self._distance = -self._before[:half_a_class].mean(axis=0) - _CLOSE
            self._took_any = self._before[0] > 0

    def applied(self, pack: Pack) -> Pack:
        if not len(self._classes):
            return pack
        shifts = dict(zip(self._classes.tolist(), (self._shifts(pack) / self._scale).tolist()))
        rows, held = pack.rows(), self._lesson.held
        # A class whose offset a person set cannot rise, so all the others sink instead.
        sinking = max([0, *(shifts.get(row.class_index, 0) for row in rows if offset_key(row) in held)])

        def moved(row: PackRow) -> Variant:
            if (shift := shifts.get(row.class_index, 0) - sinking) and offset_key(row) not in held:
                return replace(row.variant, offset=rounded_offset(row.variant.offset + shift))
            return row.variant

        return pack.map_rows(moved)

    def intruders(self, pack: Pack, new_rows: Collection[int]) -> set[int]:
        """The new rows that far outscore all earlier ones on some stand-ins of a close class.

        Such a row may do the same on the class's own images, by more than any stand-in shows.
        """
        if not len(self._classes) or not new_rows:
            return set()
        lesson, new = self._lesson, np.array(sorted(new_rows))
        prototypes = lesson.engine.prototypes(pack)
        is_earlier = ~lesson.guarded[prototypes.classes]
        is_earlier[new] = False
        leads = np.empty((len(lesson.vectors), len(new)), np.float32)
        for span, block, _ in lesson.blocks(prototypes):
            leads[span] = block[:, new] - block.max(axis=1, where=is_earlier, initial=-np.inf, keepdims=True)
        lifts = self._scale * np.maximum(leads, 0)
        of_close = self._nearest.T[self._distance < 0]
        return {row for images in of_close for row in new[lifts[images].std(axis=0) > _MOST_UNEVEN].tolist()}

    def _shifts(self, pack: Pack) -> Float32Array:
        """The logits by which each protected class must rise."""
        margins = self._margins(pack)
        losses = self._before - np.take_along_axis(margins, self._nearest, axis=0)
        highest = np.take_along_axis(margins, self._highest(margins), axis=0)
        # The images that were nearest overstate a loss, as fits aim at them. Those now nearest understate it.
        level = (losses.mean(axis=0) + (self._before - highest).mean(axis=0)) / 2
        # A close class has many near ties of its own, so it rises further, to keep most of its stand-ins.
        keeps_most = np.quantile(losses, _SHARE_KEPT_IF_CLOSE, axis=0)
        takes_too_many = -np.quantile(margins, 1 - _MOST_TAKEN_FOR_CARE, axis=0)
        # Its own images may also be unlike the stand-ins, and lose as much as the average image does.
        usual_loss = self._mean_before - margins.mean(axis=0)
        wanted = np.maximum(np.minimum(keeps_most, takes_too_many), usual_loss)
        careful = np.clip(wanted, level, level + _MOST_CARE)
        # A distant one has few. If it took dev images from the start, it may sink until it takes none.
        distance = self._distance
        allowed = np.minimum(_SLACK_A_LOGIT * (distance - _NO_SLACK_WITHIN), _MOST_SLACK)
        slack = np.minimum(highest[0] + level + _LEAD, allowed)
        shifts = np.where(distance < 0, careful, level - self._took_any * np.maximum(slack, 0))
        return np.asarray(np.where(self._lesson.scarce[self._classes], np.maximum(shifts, 0), shifts))

    def _margins(self, pack: Pack) -> Float32Array:
        """Every image's margin for each of the protected classes, in logits."""
        lesson = self._lesson
        prototypes, rivals = lesson.engine.prototypes(pack), lesson.seen & ~lesson.scarce
        margins = np.empty((len(lesson.vectors), len(self._classes)), np.float32)
        for span, block, _ in lesson.blocks(prototypes):
            by_class = np.maximum.reduceat(block, prototypes.class_starts, axis=1)
            margins[span] = by_class[:, self._classes] - by_class[:, rivals].max(axis=1, keepdims=True)
        margins *= self._scale
        return margins

    def _highest(self, margins: Float32Array) -> Indices:
        return np.argsort(-margins, axis=0, kind="stable")[: self._count].copy()
