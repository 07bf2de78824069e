"""Top-1, top-k and chosen columns. Scores exist one block of images at a time.

`device` is a torch device, or None for NumPy.
"""

import importlib.util
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from audits.arrays import Float16Array, Float32Array, Indices
from audits.scoring import numpy_backend
from audits.scoring.prototypes import Prototypes

NEAR_TIE = 2e-4
_BLOCK_SCORES = 1 << 20


class Winners(NamedTuple):
    """Winning prototype rows, their classes and their scores."""

    rows: Indices
    classes: Indices
    scores: Float32Array


def uses_kernel(device: str) -> bool:
    return device.startswith("cuda") and importlib.util.find_spec("triton") is not None


def top1(images: Float16Array, prototypes: Prototypes, device: str | None = None) -> Winners:
    """Each image's best variant. A tie goes to the first."""
    # A product can round equal rows differently, so only the first of them may compete.
    distinct = np.unique(prototypes.first_copies)
    rivals = prototypes.take(distinct)
    if device and uses_kernel(device):
        from audits.scoring import torch_backend

        best, scores = torch_backend.fused_top1(images, rivals, device)
    else:
        best, scores = np.empty(len(images), np.int64), np.empty(len(images), np.float32)
        for span, block in blocks(images, rivals, device):
            best[span] = block.argmax(axis=1)
            scores[span] = block[np.arange(len(block)), best[span]]
    return Winners(distinct[best], rivals.classes[best], scores)


def updated_top1(
    images: Float16Array, prototypes: Prototypes, since: tuple[Prototypes, Winners], device: str | None = None
) -> Winners:
    """`top1`, from its result for similar prototypes: a winner that remains need only beat new rows."""
    old, winners = since
    row_of = dict(zip(prototypes.identities, prototypes.first_copies.tolist()))
    moved_to = np.array([row_of.get(identity, -1) for identity in old.identities])
    kept, new = moved_to[np.unique(old.first_copies)], np.setdiff1d(prototypes.first_copies, moved_to)
    rows, scores = moved_to[winners.rows], winners.scores.copy()
    orphans = np.flatnonzero(rows < 0)
    is_reordered = (np.diff(kept[kept >= 0]) < 0).any()  # That changes who wins a tie.
    if is_reordered or len(new) / len(prototypes) + len(orphans) / max(len(images), 1) > 0.5:
        return top1(images, prototypes, device)
    if len(new):
        best = top1(images, prototypes.take(new), device)
        wins = (best.scores > scores) | ((best.scores == scores) & (new[best.rows] < rows))
        rows[wins], scores[wins] = new[best.rows[wins]], best.scores[wins]
    if len(orphans):
        rows[orphans], _, scores[orphans] = top1(images[orphans], prototypes, device)
    return Winners(rows, prototypes.classes[rows], scores)


def topk(images: Float16Array, prototypes: Prototypes, k: int, device: str | None = None) -> Winners:
    """Each image's k best classes, best first, each with its winning variant."""
    starts = prototypes.class_starts
    k = min(k, len(starts))
    rows, scores = np.empty((len(images), k), np.int64), np.empty((len(images), k), np.float32)
    distinct, copy_of = np.unique(prototypes.first_copies, return_inverse=True)
    for span, block in blocks(images, prototypes.take(distinct), device):
        if len(distinct) < len(prototypes):
            block = block.take(copy_of, axis=1)
        every = np.arange(len(block))
        for rank in range(k):
            best = block.argmax(axis=1)
            rows[span, rank], scores[span, rank] = best, block[every, best]
            if len(starts) == len(prototypes):
                block[every, best] = -np.inf
            else:
                block[prototypes.classes[best][:, None] == prototypes.classes] = -np.inf
    return Winners(rows, prototypes.classes[rows], scores)


def columns(images: Float16Array, prototypes: Prototypes, device: str | None = None) -> Float32Array:
    """Every image's score for a few chosen rows (see `Prototypes.take`)."""
    scores = np.empty((len(images), len(prototypes)), np.float32)
    for span, block in blocks(images, prototypes, device):
        scores[span] = block
    return scores


def blocks(
    images: Float16Array, prototypes: Prototypes, device: str | None = None
) -> Iterator[tuple[slice, Float32Array]]:
    """Runs of images with their scores for every row. The next block overwrites the last."""
    step = max(1, min(len(images), max(256, _BLOCK_SCORES // max(len(prototypes), images.shape[1]))))
    if device:
        from audits.scoring import torch_backend

        product = torch_backend.multiplier(prototypes, device)
    else:
        product = numpy_backend.multiplier(prototypes, step)
    has_offsets = prototypes.offsets.any()
    for start in range(0, len(images), step):
        span = slice(start, start + step)
        block = product(images[span])
        if has_offsets:
            block += prototypes.offsets
        yield span, block
