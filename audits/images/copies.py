"""Finding copies of one picture, also resized or recompressed ones."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from audits.arrays import Indices, Mask, UInt8Array, UInt64Array

# How far apart the perceptual hashes of one picture may be: with other evidence, and without.
_MOST_BITS, _MOST_BITS_UNCONFIRMED = 6, 4
_COMPARE_ALL_UP_TO = 4096
_NEIGHBOURS = 4


def digest_words(digests: UInt8Array) -> UInt64Array:
    """The first 8 bytes of each SHA-256, as numbers that sort as the bytes do."""
    return np.ascontiguousarray(digests[:, :8]).view(">u8").ravel().astype(np.uint64)


def link_copies(
    digests: UInt8Array, phashes: UInt64Array, readable: Mask, confirm: Callable[[Indices, Indices], Mask]
) -> Indices:
    """Equal files are copies, and so are pairs with like perceptual hashes that `confirm` agrees to."""
    rows = np.flatnonzero(readable)
    firsts, left, right = _candidate_pairs(digests, phashes, rows)
    alike = np.zeros(len(left), bool)
    for start in range(0, len(left), 4096):
        span = slice(start, start + 4096)
        alike[span] = confirm(left[span], right[span])
    links = np.concatenate([rows, left[alike]]), np.concatenate([firsts, right[alike]])
    return _connected(len(readable), *links)


def possible_copies(digests: UInt8Array, phashes: UInt64Array, readable: Mask) -> Indices:
    """The images that `link_copies` would ask to confirm."""
    _, left, right = _candidate_pairs(digests, phashes, np.flatnonzero(readable))
    return np.union1d(left, right)


def _candidate_pairs(
    digests: UInt8Array, phashes: UInt64Array, rows: Indices
) -> tuple[Indices, Indices, Indices]:
    """For each row the first with the same file, and the pairs of such firsts whose hashes are alike."""
    _, first, file_of = np.unique(digest_words(digests)[rows], return_index=True, return_inverse=True)
    originals = rows[first]  # In the order of their content, so that the rows' order changes no link.
    left, right = _similar_phashes(phashes[originals])
    return originals[file_of], originals[left], originals[right]


def resembling(phashes: UInt64Array, known: UInt64Array) -> Mask:
    """Which perceptual hashes are like one of the known ones."""
    distinct, position = np.unique(np.concatenate([phashes, known]), return_inverse=True)
    is_known = np.zeros(len(distinct), bool)
    is_known[position[len(phashes) :]] = True
    left, right = _similar_phashes(distinct)
    close = np.bitwise_count(distinct[left] ^ distinct[right]) <= _MOST_BITS_UNCONFIRMED
    left, right = left[close], right[close]
    is_known[np.concatenate([left[is_known[right]], right[is_known[left]]])] = True
    return is_known[position[: len(phashes)]]


def first_alike(values: NDArray[Any]) -> Indices:
    """For each value, the first position that holds it."""
    _, first, position = np.unique(values, return_index=True, return_inverse=True)
    return np.asarray(first[position])


def tied(*ties: Indices) -> Indices:
    """For each item, the first that shares a value of any of the `ties` with it, directly or not."""
    every = np.arange(len(ties[0]))
    return _connected(len(every), np.tile(every, len(ties)), np.concatenate([*map(first_alike, ties)]))


def _connected(count: int, left: Indices, right: Indices) -> Indices:
    """For each of `count` items, the lowest item that it is linked with, directly or not."""
    lowest = np.arange(count)
    while (apart := lowest[left] != lowest[right]).any():
        left, right = lowest[left[apart]], lowest[right[apart]]
        np.minimum.at(lowest, np.maximum(left, right), np.minimum(left, right))
        while ((shortcut := lowest[lowest]) != lowest).any():
            lowest = shortcut
    return lowest


def _similar_phashes(phashes: UInt64Array) -> tuple[Indices, Indices]:
    if len(phashes) <= _COMPARE_ALL_UP_TO:
        left, right = np.nonzero(np.bitwise_count(phashes[:, None] ^ phashes) <= _MOST_BITS)
        return left[left < right], right[left < right]
    # Hashes within 6 bits agree in at least 2 of their 8 bytes, and most in many more. Sorting by each
    # pair of bytes first, then by the rest, brings them side by side in time that grows as n log n.
    parts = phashes.view(np.uint8).reshape(-1, 8)
    found = []
    for pair in combinations(range(8), 2):
        rest = [(pair[1] + step) % 8 for step in range(1, 8) if (pair[1] + step) % 8 != pair[0]]
        order = np.argsort(parts.take([*pair, *rest][::-1], axis=1).view("<u8").ravel())
        ordered = phashes[order]
        for step in range(1, _NEIGHBOURS + 1):
            near = np.flatnonzero(np.bitwise_count(ordered[step:] ^ ordered[:-step]) <= _MOST_BITS)
            sides = order[near], order[near + step]
            found.append(np.minimum(*sides) * len(phashes) + np.maximum(*sides))
    return divmod(np.unique(np.concatenate(found)), len(phashes))
