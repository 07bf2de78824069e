"""Names for the array types that the package passes around, and grouping by value."""

import numpy as np
from numpy.typing import NDArray

Float16Array = NDArray[np.float16]
Float32Array = NDArray[np.float32]
Float64Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
UInt8Array = NDArray[np.uint8]
UInt64Array = NDArray[np.uint64]


def positions_by_value(values: Indices) -> dict[int, Indices]:
    """Each distinct value, the lowest first, with the positions that hold it."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:])))
