"""Several classes in one image. Overlapping windows vote on each spot, and a class must win some ground."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from audits.arrays import Float32Array, Float64Array, Indices, Mask, UInt8Array
from audits.embedding.windows import Windows
from audits.engine import Engine
from audits.images.crops import Box
from audits.images.sources import Source
from audits.scoring.matrix import Winners
from audits.scoring.prototypes import Prototypes
from descriptor_store.pack import Pack, PackClass

# A window's vote goes to nobody if it looks more like this than like any class.
_BACKGROUND = "a plain background"
_BACKGROUND_LEAD = 0.02
_CANDIDATES = 10
_LEAST_VOTE = 0.3
_LEAST_GROUND = 0.04  # Of the largest window.
_IMAGES_AT_ONCE = 1024


@dataclass(frozen=True)
class Find:
    """A prototype row, the window that shows its class best, and its score there."""

    row: int
    region: Box
    score: float


def find_classes(
    engine: Engine, prototypes: Prototypes, sources: list[Source], digests: UInt8Array
) -> Iterator[list[Find] | str]:
    """For each image its classes, best score first, or why it could not be read."""
    nothing = engine.prototypes(Pack((PackClass(_BACKGROUND),)))
    # An offset that all classes share changes no prediction, so it must not change this either.
    lead = _BACKGROUND_LEAD + float(np.median(prototypes.offsets))

    def report(start: int, done: int) -> None:
        engine.progress("Embedding regions", start + done, len(sources))

    for start in range(0, len(sources), _IMAGES_AT_ONCE):
        span = slice(start, start + _IMAGES_AT_ONCE)
        embedded = engine.embed_windows(sources[span], digests[span], partial(report, start))
        readable = [windows.vectors for windows in embedded if isinstance(windows, Windows)]
        matrix = engine.matrix(np.concatenate(readable or [prototypes.vectors[:0]]))
        winners = matrix.topk(prototypes, _CANDIDATES)
        background = matrix.top1(nothing).scores + lead
        rows = slice(0, 0)
        for windows in embedded:
            if isinstance(windows, str):
                yield windows
                continue
            rows = slice(rows.stop, rows.stop + len(windows.boxes))
            candidates = Winners._make(part[rows] for part in winners)
            yield elect(windows.boxes, candidates, background[rows], engine.model.logit_scale)


def elect(boxes: list[Box], winners: Winners, background: Float32Array, logit_scale: float) -> list[Find]:
    """The classes that win ground, else the top score's, from each window's classes and background score."""
    logits = logit_scale * np.column_stack([winners.scores, background]).astype(np.float64)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances = (odds / odds.sum(axis=1, keepdims=True))[:, :-1]
    classes, position = np.unique(winners.classes, return_inverse=True)
    ballots = np.zeros((len(boxes), len(classes)))
    np.put_along_axis(ballots, position.reshape(chances.shape), chances, axis=1)

    covers, areas = _spots(np.array(boxes))
    sizes = covers @ areas
    # A small window says more about a spot than a large one does.
    say = covers / np.sqrt(sizes)[:, None]
    votes = (say / say.sum(axis=0)).T @ ballots
    holders = np.where(votes.max(axis=1) > _LEAST_VOTE, votes.argmax(axis=1), -1)
    places = []
    for holder in np.unique(holders[holders >= 0]).tolist():
        ground = areas * (holders == holder)
        if ground.sum() > _LEAST_GROUND * sizes.max():
            shared = covers @ ground
            window = int((ballots[:, holder] * shared / (sizes + ground.sum() - shared)).argmax())
            places.append((window, int((winners.classes[window] == classes[holder]).argmax())))
    places = places or [(int(winners.scores[:, 0].argmax()), 0)]
    finds = [Find(int(winners.rows[at]), boxes[at[0]], float(winners.scores[at])) for at in places]
    return sorted(finds, key=lambda find: -find.score)


def _spots(boxes: Indices) -> tuple[Mask, Float64Array]:
    """Which spots each window covers, and their areas. The windows' edges cut the image into spots."""
    inside, lengths = [], []
    for starts, ends in (boxes[:, 0::2].T, boxes[:, 1::2].T):
        edges = np.unique([starts, ends])
        inside.append((starts[:, None] <= edges[:-1]) & (edges[1:] <= ends[:, None]))
        lengths.append(np.diff(edges).astype(np.float64))
    covers = inside[0][:, :, None] & inside[1][:, None, :]
    return covers.reshape(len(boxes), -1), np.outer(lengths[0], lengths[1]).ravel()
