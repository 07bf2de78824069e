"""The labelled images that a fit learns from: all of dev, or dev less one fold."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from audits.arrays import Float16Array, Float32Array, Float64Array, Indices, Mask, positions_by_value
from audits.data.labels import Labels
from audits.engine import Engine
from audits.improve.tuning.numbers import Key
from audits.scoring.numpy_backend import HostImages
from audits.scoring.prototypes import Prototypes
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.pack import Pack

# A class counts as its numbers of images and of groups, to these powers. If all classes counted alike,
# one image of a small class would outweigh dozens of a large one, and luck would choose among the fits.
_IMAGES_POWER, _GROUPS_POWER = 2 / 3, 1 / 8
_IMAGES_FREE = 10  # Added to each count, as small counts differ mostly by chance.
_SMALLEST_CELL = 5
_SCARCE, _SCARCE_SHARE = 2, 1 / 8
# An image that wins by one logit counts as 95% right.
COUNT_SHARPNESS = 3.0


class Cancelled(WorkbenchError):
    """The caller asked for the work to stop."""


@dataclass(frozen=True, eq=False)
class Lesson:
    """Labelled images, the pack to `start` from, and the numbers that a person set, which are `held`.

    After an earlier fit, protected classes are held level with that `protected_fit`, and not with the start.
    """

    engine: Engine
    start: Pack
    vectors: Float16Array
    labels: Labels
    groups: Indices
    held: frozenset[Key] = frozenset()
    protects: bool = True
    cancel: threading.Event | None = None
    protected_fit: Pack | None = None

    def take(self, chosen: Mask) -> "Lesson":
        rows = np.flatnonzero(chosen)
        return replace(
            self, vectors=self.vectors[rows], labels=self.labels.take(rows), groups=self.groups[rows]
        )

    def check(self) -> None:
        if self.cancel and self.cancel.is_set():
            raise Cancelled("it was cancelled; nothing was saved")

    @cached_property
    def seen(self) -> Mask:
        """The classes that some image's label accepts."""
        return np.asarray(self._accepted[np.unique(self.labels.cells)].any(axis=0))

    @property
    def protected(self) -> Mask:
        """The classes that must be held level, as no image speaks for them."""
        return ~self.seen & self.protects

    @cached_property
    def scarce(self) -> Mask:
        """The classes with an image or two where others have many, which is too few to speak for them.

        An image speaks only for the first of its labels, as a fit is content with any one of them.
        """
        counts = np.bincount(self.labels.classes, minlength=len(self.seen))
        is_scarce = (counts <= _SCARCE) & (counts < _SCARCE_SHARE * counts[self.seen].mean())
        return np.asarray(self.seen & is_scarce)

    @property
    def guarded(self) -> Mask:
        """The classes that protection looks after: the protected and the scarce ones."""
        return self.protected | (self.scarce & self.protects)

    @cached_property
    def importance(self) -> Float64Array:
        """How much each image counts, with a mean of 1. A class's groups count alike, whatever their size."""
        labels = self.labels.classes
        _, first, sizes = np.unique(self.cells, return_index=True, return_counts=True)
        images, groups = np.bincount(labels)[labels], np.bincount(labels[first])[labels]
        of_class = (images + _IMAGES_FREE) ** _IMAGES_POWER * groups**_GROUPS_POWER
        weights = of_class / groups / np.maximum(sizes[self.cells], _SMALLEST_CELL)
        return np.asarray(weights / weights.mean())

    @cached_property
    def cells(self) -> Indices:
        """A number for each image, which those of its class and group share."""
        return np.unique(self.labels.classes * (self.groups.max() + 1) + self.groups, return_inverse=True)[1]

    @cached_property
    def right_at_start(self) -> Float64Array:
        """Each cell's right images under the starting pack, by importance. A near tie is partly right."""
        sharpness, right = COUNT_SHARPNESS * self.engine.model.logit_scale, np.empty(len(self.vectors))
        for span, block, is_right in self.blocks(self.without_protected(self.engine.prototypes(self.start))):
            right[span] = softmax(sharpness * block, axis=1).sum(axis=1, where=is_right)
        return np.bincount(self.cells, self.importance * right).astype(np.float64)

    def blocks(self, prototypes: Prototypes) -> Iterator[tuple[slice, Float32Array, Mask]]:
        """Runs of images, their scores for every row, and the rows that would be right."""
        for span, block in HostImages(self.vectors).blocks(prototypes):
            yield span, block, self._accepted[self.labels.cells[span]][:, prototypes.classes]

    def predictions(self, prototypes: Prototypes) -> Indices:
        return self.engine.matrix(self.vectors).top1(prototypes).classes

    def margins(self, prototypes: Prototypes) -> Float32Array:
        """By how many logits each image's best label beats every wrong one."""
        margins = np.empty(len(self.vectors), np.float32)
        for span, block, is_right in self.blocks(prototypes):
            right, wrong = (block.max(axis=1, where=side, initial=-np.inf) for side in (is_right, ~is_right))
            margins[span] = np.minimum(right - wrong, 1)  # An image may have no rival.
        return self.engine.model.logit_scale * margins

    def images_by_row(self, prototypes: Prototypes) -> dict[int, Indices]:
        """Each row with the images for which it is the best of the right ones."""
        best = [np.where(right, block, -np.inf).argmax(axis=1) for _, block, right in self.blocks(prototypes)]
        return positions_by_value(np.concatenate(best))

    def without_protected(self, prototypes: Prototypes) -> Prototypes:
        return prototypes.take(np.flatnonzero(~self.protected[prototypes.classes]))

    @cached_property
    def _accepted(self) -> Mask:
        """For each distinct label, the classes that it accepts."""
        accepted = np.zeros((len(self.labels.accepted), len(self.start.classes)), bool)
        for cell, classes in enumerate(self.labels.accepted):
            accepted[cell, classes] = True
        return accepted
