"""A 64-bit perceptual hash, which survives resizing and recompression."""

import numpy as np
from PIL import Image

from audits.arrays import UInt8Array

SIDE = 32
_COSINES = np.cos(np.outer(np.arange(8), np.arange(SIDE) + 0.5) * np.pi / SIDE)


def phash_of(pixels: UInt8Array) -> int:
    """Which of the picture's 64 lowest spatial frequencies are above their median."""
    small = Image.fromarray(pixels).convert("L").resize((SIDE, SIDE), Image.Resampling.BOX)
    frequencies = (_COSINES @ np.asarray(small, np.float64) @ _COSINES.T).ravel().round(3)
    return int.from_bytes(np.packbits(frequencies > np.sort(frequencies)[31]).tobytes())
