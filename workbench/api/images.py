"""Classifying and embedding images."""

from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from audits.data import read_dataset
from audits.embedding.ranks import Embedded, prefill
from audits.options import DataOptions
from audits.predict.classify import Prediction, classify_images
from workbench.api.settings import Ref, Settings, as_paths, engine_for, load_pack


def classify(
    ref: Ref,
    images: str | Path | Iterable[str | Path],
    *,
    top: int = 1,
    multi: bool = False,
    **settings: Unpack[Settings],
) -> list[Prediction]:
    """A prediction for each image. A folder or a manifest stands for all of its images.

    With `multi`, regions are scored too, and `objects` holds each class found.
    """
    pack = load_pack(ref, **settings)
    return classify_images(engine_for([pack], settings), pack, as_paths(images), top, multi=multi)


def embed(data: str | Path, *, reading: DataOptions | None = None, **settings: Unpack[Settings]) -> Embedded:
    """Fill the cache, so that later audits of this data start at once."""
    return prefill(engine_for([], settings), read_dataset(data, reading))
