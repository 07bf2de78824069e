"""Scores with NumPy alone, which spares a CPU run the import of torch."""

from collections.abc import Callable

import numpy as np

from audits.arrays import Float16Array, Float32Array
from audits.scoring.prototypes import Prototypes


def multiplier(prototypes: Prototypes, most_images: int) -> Callable[[Float16Array], Float32Array]:
    """A function from images to their products with every row. Each result overwrites the last."""
    right = widen(prototypes.vectors).T
    left = np.empty((most_images, len(right)), np.float32)
    result = np.empty((most_images, len(prototypes)), np.float32)
    return lambda part: np.matmul(widen(part, left[: len(part)]), right, out=result[: len(part)])


def widen(vectors: Float16Array, out: Float32Array | None = None) -> Float32Array:
    """Finite float16 to float32, exactly, three times as fast as NumPy's own conversion."""
    wide = np.empty(vectors.shape, np.float32) if out is None else out
    bits = wide.view(np.int32)
    np.left_shift(vectors.view(np.int16), 13, out=bits, dtype=np.int32)
    bits &= ~0x7000_0000  # Sign extension spilled into the exponent.
    wide *= np.float32(2.0**112)  # The difference of the two exponent biases.
    return wide
