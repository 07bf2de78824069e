"""How far images are from being right, or from being wrong."""

import numpy as np

from audits.arrays import Float16Array, Float32Array, Indices, Mask
from audits.engine import Engine
from audits.scoring.prototypes import Prototypes

_BLOCK = 1024


def margins(
    engine: Engine, vectors: Float16Array, prototypes: Prototypes, labels: Indices, right: Mask
) -> Float32Array:
    """How far each image's class scores above the best other one. NaN where the pack lacks the class."""
    found = np.empty(len(vectors), np.float32)
    for start in range(0, len(vectors), _BLOCK):
        span = slice(start, start + _BLOCK)
        scores = engine.columns(vectors[span], prototypes)
        # An image may have several labels, and is then right by the one that won.
        wanted = np.where(right[span], prototypes.classes[scores.argmax(1)], labels[span])
        is_wanted = prototypes.classes == wanted[:, None]
        found[span] = scores.max(1, where=is_wanted, initial=-np.inf) - scores.max(
            1, where=~is_wanted, initial=-np.inf
        )
    return np.where(np.isfinite(found), found, np.float32("nan"))
