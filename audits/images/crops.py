"""The overlapping windows in which an image is searched for several classes."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

_SCALES = (1, 2 / 3, 1 / 2, 1 / 3)
_LONGEST_STEP = 2 / 3  # Of a window's side, so that neighbours overlap by a third or more.
_MOST_SQUASH = 1.5
_MOST_LENGTHS = 4  # Past this many windows' lengths, a strip gets longer windows, not more of them.
_SMALLEST_SIDE = 16


class Box(NamedTuple):
    """Pixels of the upright image, from its top left corner. `right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int


def windows_of(width: int, height: int) -> list[Box]:
    """Windows at each scale, largest first: 30 for an ordinary photo, more along a panorama."""
    short = min(width, height)
    found = []
    for scale in _SCALES:
        if scale == 1 or short * scale >= _SMALLEST_SIDE:
            rows, columns = (_spans(side, short, scale) for side in (height, width))
            found += [
                Box(left, top, right, bottom) for (top, bottom), (left, right) in product(rows, columns)
            ]
    return found


def _spans(side: int, short: int, scale: float) -> list[tuple[int, int]]:
    length = scale * (side if side <= _MOST_SQUASH * short else max(short, side / _MOST_LENGTHS))
    steps = math.ceil(round((side - length) / (length * _LONGEST_STEP), 6))
    return [(round(start), round(start + length)) for start in np.linspace(0, side - length, steps + 1)]
