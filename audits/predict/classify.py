"""Predictions for images that need no labels."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from audits.arrays import UInt8Array
from audits.data.gathering import Gathered
from audits.engine import Engine
from audits.images.crops import Box
from audits.images.sources import NO_PIXELS
from audits.predict.regions import Find, find_classes
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.results import Result
from descriptor_store.pack import Pack

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Guess:
    """A class, with its best variant and that one's score."""

    label: str
    variant: str | None
    score: float


@dataclass(frozen=True)
class Sighting(Guess):
    """A class in a part of an image, with that part's score."""

    region: Box


@dataclass(frozen=True)
class Prediction:
    """An image's class. `others` are the next best classes. An unreadable image has an `error` and no label.

    `objects` is None unless regions were searched; the other fields are always for the whole image.
    """

    path: str
    label: str | None = None
    score: float | None = None
    variant: str | None = None
    others: tuple[Guess, ...] = ()
    error: str | None = None
    objects: tuple[Sighting, ...] | None = None

    def to_json(self) -> dict[str, Any]:
        fields = vars(self) | {"others": [*map(vars, self.others)]}
        if self.objects is None:
            del fields["objects"]
        else:
            fields["objects"] = [vars(o) | {"region": o.region._asdict()} for o in self.objects]
        return fields


class Predictions(list[Prediction], Result):
    """A prediction for each image, in their order."""


def classify_images(
    engine: Engine, pack: Pack, images: Gathered, top: int, multi: bool
) -> tuple[Predictions, UInt8Array]:
    """The predictions, and the hashes of the images that have one."""
    if top < 1:
        raise WorkbenchError("ask for at least 1 class")
    prototypes, pack_rows = engine.prototypes(pack), pack.rows()
    paths, sources = images.paths, images.sources
    embedded = engine.embed_images(sources, images.vectors)
    if multi and embedded.fileless:
        raise WorkbenchError(f"{paths[min(embedded.fileless)]}: to search regions, {NO_PIXELS}")
    matrix = engine.matrix(embedded.vectors)
    winners = matrix.topk(prototypes, top) if top > 1 else matrix.top1(prototypes)
    shape = (len(paths), min(top, len(pack.classes)))

    def guess(row: int, score: float) -> Guess:
        return Guess(pack_rows[row].cls.name, pack_rows[row].variant.name, score)

    def sighting(find: Find) -> Sighting:
        row = pack_rows[find.row]
        return Sighting(row.cls.name, row.variant.name, find.score, find.region)

    predictions = Predictions()
    ranked = zip(paths, winners.rows.reshape(shape).tolist(), winners.scores.reshape(shape).tolist())
    for index, (path, rows, scores) in enumerate(ranked):
        best, *others = map(guess, rows, scores)
        if error := embedded.failures.get(index):
            predictions.append(Prediction(path, error=error, objects=() if multi else None))
        else:
            predictions.append(Prediction(path, best.label, best.score, best.variant, tuple(others)))
    readable = embedded.readable.nonzero()[0].tolist()
    if multi:
        found = find_classes(engine, prototypes, [sources[i] for i in readable], embedded.digests[readable])
        for index, finds in zip(readable, found):
            if isinstance(finds, str):
                predictions[index] = Prediction(paths[index], error=finds, objects=())
            else:
                predictions[index] = replace(predictions[index], objects=tuple(map(sighting, finds)))
    return predictions, embedded.digests[readable]


def class_scores(engine: Engine, pack: Pack, images: Gathered) -> tuple["DataFrame", UInt8Array]:
    """Each class's best score for each image, NaN for an unreadable one; and the hashes of the others."""
    import pandas as pd

    prototypes = engine.prototypes(pack)
    embedded = engine.embed_images(images.sources, images.vectors)
    if embedded.failures and not embedded.readable.any():
        raise WorkbenchError(f"no image could be read. The first, {images.paths[0]}: {embedded.failures[0]}")
    scores = np.maximum.reduceat(
        engine.matrix(embedded.vectors).columns(prototypes), prototypes.class_starts, axis=1
    )
    scores[~embedded.readable] = np.nan
    index = pd.Index(images.paths, name="path") if images.index is None else images.index
    return pd.DataFrame(scores, index, pack.class_names), embedded.digests[embedded.readable]
