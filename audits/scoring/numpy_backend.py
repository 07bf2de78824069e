"""Scores with NumPy alone, which spares a CPU run the import of torch."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from audits.arrays import Float16Array, Float32Array, Indices, Mask
from audits.models.devices import cores
from audits.scoring.prototypes import Prototypes

_BLOCK_SCORES = 1 << 20
_MOST_KEPT_WIDE = 1 << 24
_ROUNDING = 4e-6
_FEW_ROWS, _FEWEST_FOR_THREADS = 16, 1 << 16


class HostImages:
    """A `Backend` for vectors that stay where they are."""

    xp: ModuleType = np
    is_fused = False

    def __init__(self, vectors: Float16Array) -> None:
        self.vectors = vectors
        self._passes = 0
        self._wide: Float32Array | None = None

    def send(self, values: NDArray[Any]) -> NDArray[Any]:
        return values

    fetch = send

    def blocks(self, prototypes: Prototypes) -> Iterator[tuple[slice, Float32Array]]:
        count, width = self.vectors.shape
        step = max(1, min(count, max(256, _BLOCK_SCORES // max(len(prototypes), width))))
        right, has_offsets = widen(prototypes.vectors).T, prototypes.offsets.any()
        left, scores = np.empty((step, width), np.float32), np.empty((step, len(prototypes)), np.float32)
        self._passes += 1
        if self._passes > 1 and self._wide is None and self.vectors.size <= _MOST_KEPT_WIDE:
            self._wide = widen(self.vectors)  # Widening is most of what an edit's one new row costs.
        for start in range(0, count, step):
            part = self.vectors[start : start + step]
            wide = widen(part, left[: len(part)]) if self._wide is None else self._wide[start : start + step]
            block = np.matmul(wide, right, out=scores[: len(part)])
            if has_offsets:
                block += prototypes.offsets
            yield slice(start, start + step), block

    def top1(self, prototypes: Prototypes) -> tuple[Indices, Float32Array]:
        """The winners are exact, so they depend on no image's place and on no earlier result."""
        if len(prototypes) > _FEW_ROWS or len(self.vectors) < _FEWEST_FOR_THREADS:
            return self._top1(prototypes)
        # With few rows the time goes into widening, which the product's own threads do not share.
        with ThreadPoolExecutor(cores()) as pool:
            parts = map(HostImages, np.array_split(self.vectors, cores()))
            rows, scores = zip(*pool.map(lambda part: part._top1(prototypes), parts))
        return np.concatenate(rows), np.concatenate(scores)

    def _top1(self, prototypes: Prototypes) -> tuple[Indices, Float32Array]:
        rows, scores = np.empty(len(self.vectors), np.int64), np.empty(len(self.vectors), np.float32)
        is_close = np.empty(len(self.vectors), bool)
        for span, block in self.blocks(prototypes):
            lines, best = np.arange(len(block)), block.argmax(axis=1)
            rows[span], scores[span] = best, block[lines, best]
            block[lines, best] = -np.inf
            is_close[span] = within_rounding(scores[span], block.max(axis=1))
        if len(close := np.flatnonzero(is_close)):
            # float64 holds every partial sum of products of float16 unit vectors without rounding.
            right = widen(prototypes.vectors).astype(np.float64).T
            for part in np.array_split(close, len(close) // 256 + 1):
                rows[part] = (widen(self.vectors[part]) @ right + prototypes.offsets).argmax(axis=1)
        return rows, scores

    def part(self, vectors: Float16Array, rows: Indices) -> "HostImages":
        return HostImages(vectors)

    def make_room(self) -> bool:
        return False


def within_rounding(scores: Float32Array, others: Float32Array) -> Mask:
    """Where two scores are so close that float32 could have put them in either order."""
    return np.asarray(np.abs(scores - others) <= _ROUNDING * (1 + np.abs(scores)))


def widen(vectors: Float16Array, out: Float32Array | None = None) -> Float32Array:
    """Finite float16 to float32, exactly, three times as fast as NumPy's own conversion."""
    wide = np.empty(vectors.shape, np.float32) if out is None else out
    bits = wide.view(np.int32)
    np.left_shift(vectors.view(np.int16), 13, out=bits, dtype=np.int32)
    bits &= ~0x7000_0000  # Sign extension spilled into the exponent.
    wide *= np.float32(2.0**112)  # The difference of the two exponent biases.
    return wide
