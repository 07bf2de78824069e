"""Fixed and broken images to show, with their explanations."""

import base64
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

import numpy as np
from PIL import Image

from audits.arrays import Mask
from audits.compare.findings import Audit
from audits.engine import Engine
from audits.images.thumbnails import bare_jpeg
from audits.predict.explain import Explanation, explain_vectors

_THUMBNAIL_SIDE = 280


@dataclass(frozen=True)
class Example:
    """An image that the edit fixed or broke."""

    path: str
    label: str
    group: str | None
    before: str
    explanation: Explanation
    thumbnail: str | None


def pick_examples(
    engine: Engine, audit: Audit, shown: Mask, outcome: int, most: int, thumbnails: bool
) -> list[Example]:
    """Takes the class-by-group cells in turn, the largest first, so that no cell fills the list."""
    images, collection = audit.images, audit.images.collection
    grouping = collection.groupings[-1] if collection.groupings else None
    cells = defaultdict(list)
    for row in np.flatnonzero(shown & (images.outcome == outcome)).tolist():
        cells[images.labels.classes[row], grouping and grouping.codes[row]].append(row)
    in_turn = chain.from_iterable(zip_longest(*sorted(cells.values(), key=len, reverse=True)))
    rows = list(islice((row for row in in_turn if row is not None), most))
    names = images.classes.names
    rivals = [images.rivals(row) for row in rows]
    explanations = explain_vectors(engine, images.packs[1], collection.images.vectors[rows], rivals)
    return [
        Example(
            path=collection.data.paths[row],
            label=names[images.labels.classes[row]],
            group=grouping.names[grouping.codes[row]] if grouping else None,
            before=names[images.before[row]],
            explanation=explanation,
            thumbnail=_thumbnail(collection.picture(row)) if thumbnails else None,
        )
        for row, explanation in zip(rows, explanations)
    ]


def _thumbnail(picture: Image.Image) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(bare_jpeg(picture, _THUMBNAIL_SIDE)).decode()}"
