"""Intervals and tests on counts. Every function takes arrays, with an entry for each row of an audit."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from audits.arrays import Float64Array, Indices, Mask

ALPHA = 0.05
Z = float(special.ndtri(1 - ALPHA / 2))
_POWER = 0.8

# An image's outcome is `2 * right before + right after`.
WRONG, FIXED, BROKEN, RIGHT = range(4)


def outcomes(right_before: Mask, right_after: Mask) -> Indices:
    return 2 * right_before.astype(np.int64) + right_after


def tally(rows: Indices, outcome: Indices, row_count: int) -> Indices:
    """The four counts of each row."""
    return np.bincount(4 * rows + outcome, minlength=4 * row_count).reshape(row_count, 4)


def wilson(right: ArrayLike, n: ArrayLike, z: ArrayLike = Z) -> Float64Array:
    """The interval of an accuracy, as (low, high) in the last axis."""
    right, n, z = np.asarray(right, float), np.asarray(n, float), np.asarray(z)
    centre = (right + z**2 / 2) / (n + z**2)
    half = z * np.sqrt(right * (n - right) / np.where(n > 0, n, 1) + z**2 / 4) / (n + z**2)
    return np.stack([centre - half, centre + half], axis=-1).clip(0, 1)


def bonett_price(fixed: ArrayLike, broken: ArrayLike, n: ArrayLike, z: ArrayLike = Z) -> Float64Array:
    """The interval of a paired change in accuracy."""
    total = np.asarray(n) + 2
    up, down = (np.asarray(fixed) + 1) / total, (np.asarray(broken) + 1) / total
    half = np.asarray(z) * np.sqrt((up + down - (up - down) ** 2) / total)
    return np.stack([up - down - half, up - down + half], axis=-1).clip(-1, 1)


def mcnemar(fixed: Indices, broken: Indices) -> Float64Array:
    """The exact two-sided test of fixed against broken."""
    return np.asarray(np.minimum(1, 2 * special.bdtr(np.minimum(fixed, broken), fixed + broken, 0.5)))


def holm(p: Float64Array) -> Float64Array:
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def images_to_confirm(fixed: int, broken: int, n: int, tests: int) -> int:
    """The images in all with which a change like the one seen would show, four times in five."""
    flips, change = (fixed + broken) / n, abs(fixed - broken) / n
    z = special.ndtri(1 - ALPHA / (2 * tests))
    needed = ((z * math.sqrt(flips) + special.ndtri(_POWER) * math.sqrt(flips - change**2)) / change) ** 2
    # However lopsided, fewer flips than this cannot pass the exact test.
    return math.ceil(max(needed, math.ceil(math.log2(2 * tests / ALPHA)) / flips))


def images_to_bound(fixed: int, broken: int, n: int, margin: float) -> int:
    """The images in all that would narrow the interval of the change to ± `margin`."""
    return math.ceil(Z**2 * (fixed + broken + 2) / (n + 2) / margin**2)
