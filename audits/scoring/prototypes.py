"""A pack as one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from audits.arrays import Float16Array, Float32Array, Indices


@dataclass(frozen=True)
class Prototypes:
    """A row for each variant, in pack order. `classes` gives each row's class."""

    vectors: Float16Array
    offsets: Float32Array
    classes: Indices

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, rows: Indices) -> "Prototypes":
        return Prototypes(self.vectors[rows], self.offsets[rows], self.classes[rows])

    @cached_property
    def class_starts(self) -> Indices:
        return np.flatnonzero(np.diff(self.classes, prepend=-1))

    @cached_property
    def identities(self) -> list[bytes]:
        """Rows with one identity give every image the same score."""
        parts = (np.ascontiguousarray(part).view(np.uint8) for part in (self.vectors, self.offsets[:, None]))
        rows = np.hstack([*parts])
        return list(rows.view(f"V{rows.shape[1]}").ravel().tolist())

    @cached_property
    def first_copies(self) -> Indices:
        """For each row, the first row that is equal to it."""
        first: dict[bytes, int] = {}
        return np.array([first.setdefault(key, row) for row, key in enumerate(self.identities)], np.int64)


def weighted_means(texts: Float32Array, weights: Sequence[Sequence[float]], normalize: bool) -> Float16Array:
    """A prototype for each list of weights, from that many consecutive unit text embeddings."""
    means = np.empty((len(weights), texts.shape[1]), np.float64)
    start = 0
    for row, row_weights in enumerate(weights):
        end = start + len(row_weights)
        means[row] = (np.asarray(row_weights) / sum(row_weights)) @ texts[start:end]
        start = end
    if normalize:
        means /= np.linalg.norm(means, axis=1, keepdims=True)
    return means.astype(np.float16)
