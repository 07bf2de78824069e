"""From blocks of scores to results, where the scores are. Each is written once, for NumPy and torch."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from audits.arrays import Float16Array, Float32Array, Indices, Mask
from audits.scoring.prototypes import Prototypes

# A NumPy array or a tensor.
Array = Any


class Backend(Protocol):
    """Image vectors, and the library `xp` that scores them."""

    vectors: Float16Array
    xp: ModuleType

    @property
    def is_fused(self) -> bool:
        """Whether top-1 runs in the kernel."""

    def send(self, values: NDArray[Any]) -> Array: ...

    def fetch(self, values: Array) -> NDArray[Any]: ...

    def blocks(self, prototypes: Prototypes) -> Iterator[tuple[slice, Array]]:
        """Runs of images with their scores for every row. The next block may overwrite the last."""

    def top1(self, prototypes: Prototypes) -> tuple[Indices, Float32Array]: ...

    def part(self, vectors: Float16Array, rows: Indices) -> "Backend":
        """The same for these `rows`, which have these `vectors`."""

    def make_room(self) -> bool:
        """Hold less on the device from now on. False if there is nothing to give up."""


class Upsets(NamedTuple):
    """Images whose winner changes, each with the stand-in that changes it and the row that then wins."""

    images: Indices
    stand_ins: Indices
    winners: Indices


def top1(backend: Backend, prototypes: Prototypes) -> tuple[Indices, Float32Array]:
    rows, scores = np.empty(len(backend.vectors), np.int64), np.empty(len(backend.vectors), np.float32)
    for span, block in backend.blocks(prototypes):
        best = block.argmax(1)
        rows[span], scores[span] = backend.fetch(best), backend.fetch(block[_lines(backend, block), best])
    return rows, scores


def topk(backend: Backend, prototypes: Prototypes, k: int) -> tuple[Indices, Float32Array]:
    class_count = len(prototypes.class_starts)
    shape = (len(backend.vectors), min(k, class_count))
    rows, scores = np.empty(shape, np.int64), np.empty(shape, np.float32)
    distinct, copy_of = np.unique(prototypes.first_copies, return_inverse=True)
    classes, copies = backend.send(prototypes.classes), backend.send(copy_of)
    for span, block in backend.blocks(prototypes.take(distinct)):
        if len(distinct) < len(prototypes):
            block = block[:, copies]
        lines = _lines(backend, block)
        for rank in range(shape[1]):
            best = block.argmax(1)
            rows[span, rank], scores[span, rank] = backend.fetch(best), backend.fetch(block[lines, best])
            if class_count == len(prototypes):
                block[lines, best] = -np.inf
            else:
                block[classes[best][:, None] == classes] = -np.inf
    return rows, scores


def columns(backend: Backend, prototypes: Prototypes) -> Float32Array:
    scores = np.empty((len(backend.vectors), len(prototypes)), np.float32)
    for span, block in backend.blocks(prototypes):
        scores[span] = backend.fetch(block)
    return scores


def margins(backend: Backend, prototypes: Prototypes, labels: Indices, right: Mask) -> Float32Array:
    xp, found = backend.xp, np.empty(len(backend.vectors), np.float32)
    classes, labelled, is_right = map(backend.send, (prototypes.classes, labels, right))
    for span, block in backend.blocks(prototypes):
        # An image may have several labels, and is then right by the one that won.
        is_wanted = classes == xp.where(is_right[span], classes[block.argmax(1)], labelled[span])[:, None]
        wanted = xp.amax(xp.where(is_wanted, block, -np.inf), 1)
        block[is_wanted] = -np.inf
        found[span] = backend.fetch(wanted - xp.amax(block, 1))
    return found


def upsets(
    backend: Backend, best_rows: Indices, best_scores: Float32Array, stand_ins: Prototypes, rows: Indices
) -> Upsets:
    """A stand-in changes a single row, so each image's two best rows decide every case in one pass."""
    xp, found = backend.xp, [np.empty((3, 0), np.int64)]
    leaders, leads, replaced = backend.send(best_rows), backend.send(best_scores), backend.send(rows)
    for span, block in backend.blocks(stand_ins):
        image, column = xp.where((leaders[span, :1] == replaced) | (block >= leads[span, :1]))
        score, row, image = block[image, column], replaced[column], image + span.start
        was_winner = leaders[image, 0] == row
        rival, to_beat = (xp.where(was_winner, each[image, 1], each[image, 0]) for each in (leaders, leads))
        wins = (score > to_beat) | ((score == to_beat) & (row < rival))
        cases = xp.stack([image, column, xp.where(wins, row, rival)])
        found.append(backend.fetch(cases[:, wins != was_winner]))
    return Upsets(*np.concatenate(found, axis=1))


def _lines(backend: Backend, block: Array) -> Array:
    return backend.xp.arange(len(block), device=block.device)
