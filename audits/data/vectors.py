"""Image vectors that users bring: reading them, and keeping each with its row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from audits.arrays import Float16Array, Indices
from audits.options import DataOptions
from descriptor_store.common.errors import WorkbenchError, located

_BLOCK = 4096
# Vectors this near to unit length stay as they are, so that ours come back bit for bit.
_UNIT_TOLERANCE = 1e-3
_SAME_IMAGE = 0.01


def read_vectors(options: DataOptions) -> NDArray[Any]:
    """The array or the file that the options give."""
    if column := options.vector_column:
        raise WorkbenchError(f"--vectors {column!r} is no .npy file, nor a column of Parquet or a DataFrame")
    file = options.vector_file
    if file is None:
        return _matrix(options.vectors)
    with located(file):
        try:
            return _matrix(np.lib.format.open_memmap(file, mode="r"))
        except (OSError, ValueError, EOFError) as error:
            raise WorkbenchError(f"not a readable .npy file of numbers: {error}") from error


def stacked(cells: list[Any], lines: Sequence[int]) -> NDArray[Any]:
    """A column of vectors as one array. A missing one is not finite, which matters if its row is kept."""
    shape = next((np.shape(cell) for cell in cells if cell is not None), ())
    for line, cell in zip(lines, cells):
        if cell is not None and np.shape(cell) != shape:
            raise WorkbenchError(f"line {line}: its vector has the shape {np.shape(cell)}, not {shape}")
    blank = np.full(shape, np.nan, np.float32)
    return _matrix([blank if cell is None else cell for cell in cells])


def rows_for(vectors: NDArray[Any], listed: int, kept: Indices) -> Indices:
    """Which vector each kept row has. There is one for each of the `listed` rows, or for each kept one."""
    if len(vectors) == listed:
        return kept
    if len(vectors) == len(kept):
        return np.arange(len(kept))
    left = f", of which {len(kept):,} are used" if len(kept) < listed else ""
    raise WorkbenchError(f"there are {len(vectors):,} vectors for {listed:,} rows{left}; give one for each")


def unit_vectors(vectors: NDArray[Any], rows: Indices, names: Sequence[str]) -> Float16Array:
    """These rows at unit length, as the cache would hold them. A row of zeros stays so."""
    units = np.empty((len(rows), vectors.shape[1]), np.float16)
    for start in range(0, len(rows), _BLOCK):
        block = vectors[rows[start : start + _BLOCK]].astype(np.float64)
        lengths = np.sqrt(np.einsum("ij,ij->i", block, block))
        for row in np.flatnonzero(~np.isfinite(lengths))[:1].tolist():
            raise WorkbenchError(f"the vector of {names[start + row]} is missing, or holds NaN or infinity")
        lengths[(lengths == 0) | (abs(lengths - 1) < _UNIT_TOLERANCE)] = 1
        units[start : start + _BLOCK] = (block / lengths[:, None]).astype(np.float32)
    return units


def check_one_vector_each(vectors: NDArray[Any], rows: Indices, firsts: Indices, names: list[str]) -> None:
    """Refuse `rows` whose vectors are not those of the `firsts` that they are merged with."""
    later, first = (unit_vectors(vectors, some, names).astype(np.float32) for some in (rows, firsts))
    for row in np.flatnonzero(np.square(later - first).sum(axis=1) > _SAME_IMAGE)[:1].tolist():
        raise WorkbenchError(f"two rows name {names[row]}, but their vectors differ; give each its own path")


def check_same_index(vectors: Any, index: Any) -> None:
    """Refuse a Series or frame of vectors that pandas would match to other rows than its order does."""
    if len(vectors) == len(index) and not vectors.index.equals(index):
        raise WorkbenchError(
            "the vectors have another index; make them a column, or give an array in its order"
        )


def _matrix(given: Any) -> NDArray[Any]:
    try:
        array = np.asarray(given.tolist() if getattr(given, "ndim", 2) == 1 else given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise WorkbenchError(f"the vectors are not one array of numbers: {error}") from error
    if array.ndim != 2 or array.dtype.kind not in "fiu":
        raise WorkbenchError(
            f"the vectors must be numbers with a row for each image, not {array.dtype} of shape {array.shape}"
        )
    return array
