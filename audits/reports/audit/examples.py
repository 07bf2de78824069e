"""Fixed and broken images to show, with their explanations."""

import base64
import io
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

import numpy as np
from PIL import Image

from audits.arrays import Mask
from audits.compare.findings import Audit
from audits.holdout.split import choose_rule, dev_mask
from audits.images.decode import decode
from audits.images.sources import Source, read_source
from audits.predict.explain import Explanation, explain_vectors
from audits.statistics.paired import BROKEN

_THUMBNAIL_SIDE = 280


@dataclass(frozen=True)
class Example:
    path: str
    label: str
    group: str | None
    before: str
    explanation: Explanation
    thumbnail: str | None


def browsable(audit: Audit, open_holdout: bool) -> Mask:
    """Failures that someone has seen guide their next edit, so by default only dev images are shown."""
    images = audit.images
    if open_holdout:
        return images.audited
    if images.guided.any():
        return images.guided & images.classes.in_both[images.labels.classes]
    return images.audited & dev_mask(images.collection, choose_rule(images.collection, images.packs[1]))


def pick_examples(audit: Audit, shown: Mask, outcome: int, most: int, thumbnails: bool) -> list[Example]:
    """Takes the class-by-group cells in turn, the largest first, so that no cell fills the list."""
    images, collection = audit.images, audit.images.collection
    grouping = collection.groupings[-1] if collection.groupings else None
    cells = defaultdict(list)
    for row in np.flatnonzero(shown & (images.outcome == outcome)).tolist():
        cells[images.labels.classes[row], grouping and grouping.codes[row]].append(row)
    in_turn = chain.from_iterable(zip_longest(*sorted(cells.values(), key=len, reverse=True)))
    rows = list(islice((row for row in in_turn if row is not None), most))
    names = images.classes.names
    # A broken image is set against its label, and a fixed one against the old mistake.
    rivals = (images.labels.classes if outcome == BROKEN else images.before)[rows]
    rival_names = [names[rival] if images.classes.in_after[rival] else None for rival in rivals]
    explanations = explain_vectors(
        collection.engine, images.packs[1], collection.images.vectors[rows], rival_names
    )
    return [
        Example(
            path=collection.data.paths[row],
            label=names[images.labels.classes[row]],
            group=grouping.names[grouping.codes[row]] if grouping else None,
            before=names[images.before[row]],
            explanation=explanation,
            thumbnail=_thumbnail(collection.data.sources[row]) if thumbnails else None,
        )
        for row, explanation in zip(rows, explanations)
    ]


def _thumbnail(source: Source) -> str:
    """A data URL of the pixels alone: no location, comment or other metadata goes along."""
    picture = decode(read_source(source))
    picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    output = io.BytesIO()
    Image.fromarray(np.asarray(picture)).save(output, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(output.getvalue()).decode()}"
