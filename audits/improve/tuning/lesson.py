"""The labelled images that a fit learns from: all of dev, or dev less one fold."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from audits.arrays import Float16Array, Float32Array, Float64Array, Indices, Mask
from audits.data.labels import Labels
from audits.engine import Engine
from audits.improve.tuning.numbers import Key
from audits.scoring.numpy_backend import HostImages
from audits.scoring.prototypes import Prototypes
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.pack import Pack

# A class with k groups counts as k to this power classes. At 1, the classes without groups pay for it.
_GROUPS_POWER = 0.75
_SMALLEST_CELL = 5


class Cancelled(WorkbenchError):
    """The caller asked for the work to stop."""


@dataclass(frozen=True, eq=False)
class Lesson:
    """Labelled images, the pack to `start` from, and the numbers that a person set, which are `held`."""

    engine: Engine
    start: Pack
    vectors: Float16Array
    labels: Labels
    groups: Indices
    held: frozenset[Key] = frozenset()
    protects: bool = True
    cancel: threading.Event | None = None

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
    def importance(self) -> Float64Array:
        """How much each image counts, with a mean of 1. A class's groups count alike, whatever their size."""
        labels = self.labels.classes
        cells, position, sizes = np.unique(
            np.stack([labels, self.groups], axis=1), axis=0, return_inverse=True, return_counts=True
        )
        groups_in_class = np.bincount(cells[:, 0])[labels]
        weights = groups_in_class ** (_GROUPS_POWER - 1) / np.maximum(sizes[position.ravel()], _SMALLEST_CELL)
        return np.asarray(weights / weights.mean())

    def blocks(self, prototypes: Prototypes) -> Iterator[tuple[slice, Float32Array, Mask]]:
        """Runs of images, their scores for every row, and the rows that would be right."""
        for span, block in HostImages(self.vectors).blocks(prototypes):
            yield span, block, self._accepted[self.labels.cells[span]][:, prototypes.classes]

    def margins(self, prototypes: Prototypes, ignored: Mask | None = None) -> Float64Array:
        """By how many logits each image's class beats the best of the others, but for `ignored` ones."""
        margins = np.empty(len(self.vectors))
        competes = True if ignored is None else ~ignored[prototypes.classes]
        for span, block, is_right in self.blocks(prototypes):
            rival = block.max(axis=1, where=competes & ~is_right, initial=-1.0)
            margins[span] = block.max(axis=1, where=is_right, initial=-np.inf) - rival
        return self.engine.model.logit_scale * margins

    @cached_property
    def _accepted(self) -> Mask:
        """For each distinct label, the classes that it accepts."""
        accepted = np.zeros((len(self.labels.accepted), len(self.start.classes)), bool)
        for cell, classes in enumerate(self.labels.accepted):
            accepted[cell, classes] = True
        return accepted
