"""Scores with NumPy alone, which spares a CPU run the import of torch."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from audits.arrays import Float16Array, Float32Array, Indices
from audits.scoring import reductions
from audits.scoring.prototypes import Prototypes

_BLOCK_SCORES = 1 << 20


class HostImages:
    """A `Backend` for vectors that stay where they are."""

    xp: ModuleType = np
    is_fused = False

    def __init__(self, vectors: Float16Array) -> None:
        self.vectors = vectors

    def send(self, values: NDArray[Any]) -> NDArray[Any]:
        return values

    fetch = send

    def blocks(self, prototypes: Prototypes) -> Iterator[tuple[slice, Float32Array]]:
        count, width = self.vectors.shape
        step = max(1, min(count, max(256, _BLOCK_SCORES // max(len(prototypes), width))))
        right, has_offsets = widen(prototypes.vectors).T, prototypes.offsets.any()
        left, scores = np.empty((step, width), np.float32), np.empty((step, len(prototypes)), np.float32)
        for start in range(0, count, step):
            part = self.vectors[start : start + step]
            block = np.matmul(widen(part, left[: len(part)]), right, out=scores[: len(part)])
            if has_offsets:
                block += prototypes.offsets
            yield slice(start, start + step), block

    def top1(self, prototypes: Prototypes) -> tuple[Indices, Float32Array]:
        return reductions.top1(self, prototypes)

    def part(self, vectors: Float16Array, rows: Indices) -> "HostImages":
        return HostImages(vectors)

    def make_room(self) -> bool:
        return False


def widen(vectors: Float16Array, out: Float32Array | None = None) -> Float32Array:
    """Finite float16 to float32, exactly, three times as fast as NumPy's own conversion."""
    wide = np.empty(vectors.shape, np.float32) if out is None else out
    bits = wide.view(np.int32)
    np.left_shift(vectors.view(np.int16), 13, out=bits, dtype=np.int32)
    bits &= ~0x7000_0000  # Sign extension spilled into the exponent.
    wide *= np.float32(2.0**112)  # The difference of the two exponent biases.
    return wide
