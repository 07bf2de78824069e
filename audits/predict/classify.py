"""Predictions for images that need no labels."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from audits.data import read_dataset
from audits.engine import Engine
from audits.images.crops import Box
from audits.images.sources import Source
from audits.predict.regions import find_classes
from descriptor_store.pack import Pack

_COLLECTIONS = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet", ".tar")


@dataclass(frozen=True)
class Guess:
    label: str
    variant: str | None
    score: float


@dataclass(frozen=True)
class Sighting(Guess):
    """A class in a part of an image, with that part's score."""

    region: Box


@dataclass(frozen=True)
class Prediction:
    """`others` are the next best classes. An unreadable image has an `error` and no label.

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
        if fields.pop("objects") is None:
            return fields
        return fields | {"objects": [vars(o) | {"region": o.region._asdict()} for o in self.objects or ()]}


def gather(images: Iterable[str | Path]) -> tuple[list[str], list[Source]]:
    """Paths to show and sources to read. A folder or a manifest stands for all of its images."""
    paths: list[str] = []
    sources: list[Source] = []
    for image in map(Path, images):
        if os.path.isdir(image) or image.suffix.lower() in _COLLECTIONS:  # noqa: PTH112 (never raises)
            data = read_dataset(image)
            paths += [str((image if image.is_dir() else image.parent) / path) for path in data.paths]
            sources += data.sources
        else:
            paths.append(str(image))
            sources.append(str(image.absolute()))
    return paths, sources


def row_names(pack: Pack) -> list[tuple[str, str | None]]:
    """The class and variant of each prototype row."""
    return [(cls.name, variant.name) for cls in pack.classes for variant in cls.variants]


def classify_images(
    engine: Engine, pack: Pack, images: Iterable[str | Path], top: int = 1, *, multi: bool = False
) -> list[Prediction]:
    paths, sources = gather(images)
    prototypes = engine.prototypes(pack)
    embedded = engine.embed_images(sources)
    winners = (
        engine.topk(embedded.vectors, prototypes, top)
        if top > 1
        else engine.top1(embedded.vectors, prototypes)
    )
    shape = (len(paths), max(1, min(top, len(pack.classes))))
    names = row_names(pack)
    predictions = []
    ranked = zip(paths, winners.rows.reshape(shape).tolist(), winners.scores.reshape(shape).tolist())
    for index, (path, rows, scores) in enumerate(ranked):
        best, *others = (Guess(*names[row], score) for row, score in zip(rows, scores))
        error = embedded.failures.get(index)
        predictions.append(
            Prediction(path, error=error)
            if error
            else Prediction(path, best.label, best.score, best.variant, tuple(others))
        )
    if multi:
        readable = embedded.readable.nonzero()[0].tolist()
        found = find_classes(engine, prototypes, [sources[i] for i in readable], embedded.digests[readable])
        for index, finds in zip(readable, found):
            if isinstance(finds, str):
                predictions[index] = Prediction(paths[index], error=finds)
            else:
                objects = tuple(Sighting(*names[find.row], find.score, find.region) for find in finds)
                predictions[index] = replace(predictions[index], objects=objects)
        return [replace(own, objects=()) if own.error else own for own in predictions]
    return predictions
