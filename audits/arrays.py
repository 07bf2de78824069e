"""Names for the array types that the package passes around."""

import numpy as np
from numpy.typing import NDArray

Float16Array = NDArray[np.float16]
Float32Array = NDArray[np.float32]
Float64Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
UInt8Array = NDArray[np.uint8]
UInt64Array = NDArray[np.uint64]
