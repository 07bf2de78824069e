"""64-bit perceptual hashes of a decoded picture, which survive resizing and recompression.

Dev records hold the hash of the centre square. In format 1 they held that of the model's input, which
under a model that squashes is the whole picture. So each picture has both.
"""

from typing import NamedTuple

import numpy as np
from PIL import Image

from audits.arrays import Float64Array
from audits.images.decode import DECODER, fit
from audits.models.preprocessing import Preprocessing

# Part of the cache's key: raise the number with any change to the hashes.
HASHER = f"2 of {DECODER}"
SIDE = 32
_COSINES = np.cos(np.outer(np.arange(8), np.arange(SIDE) + 0.5) * np.pi / SIDE)
# Rounding a thumbnail moves a frequency by about 5, which decides the bits of a picture as flat as this.
_FAINT_FREQUENCY = 25


class Phashes(NamedTuple):
    centre: int
    whole: int


def phashes_of(picture: Image.Image) -> Phashes:
    grey = picture.convert("L")
    centre = _frequencies_within(grey, centre_square(*grey.size))
    whole = centre if grey.width == grey.height else _frequencies_within(grey, (0, 0, *grey.size))
    if np.median(np.abs(centre)) < _FAINT_FREQUENCY:
        # Only the slow way by which format 1 came to its thumbnails rounds as it did.
        centre = _frequencies_as_input(picture, "shortest")
        whole = centre if grey.width == grey.height else _frequencies_as_input(picture, "squash")
    return Phashes(_bits(centre), _bits(whole))


def thumbnail_phash(thumbnail: Image.Image) -> int:
    """The hash of a picture that is already reduced to `SIDE` pixels a side."""
    return _bits(_frequencies(thumbnail))


def centre_square(width: int, height: int) -> tuple[int, int, int, int]:
    side = min(width, height)
    left, top = round((width - side) / 2), round((height - side) / 2)
    return left, top, left + side, top + side


def _frequencies_within(grey: Image.Image, box: tuple[int, int, int, int]) -> Float64Array:
    # Pillow's box filter takes whole pixels only, so it is even only from a multiple of the side.
    return _frequencies(grey.resize((3 * SIDE, 3 * SIDE), Image.Resampling.BILINEAR, box, reducing_gap=2))


def _frequencies_as_input(picture: Image.Image, resize_mode: str) -> Float64Array:
    return _frequencies(Image.fromarray(fit(picture, Preprocessing(resize_mode=resize_mode))))


def _frequencies(picture: Image.Image) -> Float64Array:
    """The 64 lowest spatial frequencies."""
    thumbnail = picture.convert("L").resize((SIDE, SIDE), Image.Resampling.BOX)
    return np.asarray(_COSINES @ np.asarray(thumbnail, np.float64) @ _COSINES.T).ravel().round(3)


def _bits(frequencies: Float64Array) -> int:
    """A bit for each frequency: whether it is above their median."""
    return int.from_bytes(np.packbits(frequencies > np.sort(frequencies)[31]).tobytes())
