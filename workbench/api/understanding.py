"""Explaining a prediction, and searching a collection."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from audits.images.batches import picture_of
from audits.images.sources import Source
from audits.options import DataOptions
from audits.predict.explain import Explanation, explain_vectors
from audits.predict.search import TOP, Search, search_collection
from audits.reports.explain import pictures
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError, located
from workbench.api.settings import Ref, Settings, collection_for, engine_for, load_pack


def explain(
    ref: Ref,
    image: str | Path,
    *,
    rival: str | None = None,
    picture: str | Path | None = None,
    **settings: Unpack[Settings],
) -> Explanation:
    """Why the image gets its class and not the rival. `picture` is a file to draw the chart in."""
    pack = load_pack(ref, **settings)
    sources: list[Source] = [str(Path(image).absolute())]
    if picture:
        pictures.check_target(Path(picture), sources)
    engine = engine_for([pack], settings)
    embedded = engine.embed_images(sources)
    if embedded.failures:
        raise WorkbenchError(f"{image}: {embedded.failures[0]}")
    [explanation] = explain_vectors(engine, pack, embedded.vectors, [rival])
    if picture:
        with located(image):
            photo = picture_of(sources[0], embedded.digests[0])
        pictures.save(pictures.explanation_picture(explanation, photo), Path(picture))
    return explanation


def search(
    ref: Ref | None,
    name: str,
    data: str | Path,
    *,
    descriptors: str | Sequence[str] = (),
    with_name: bool = True,
    by: str | Sequence[str] = (),
    top: int = TOP,
    sheet: str | Path | None = None,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Search:
    """The best images for a class, or for `descriptors`, which need no pack. `sheet` is a file to draw."""
    pack = None if ref is None else load_pack(ref, **settings)
    collection = collection_for([pack] if pack else [], data, by, None, reading, settings)
    if sheet:
        pictures.check_target(Path(sheet), collection.data.sources)
        limits.check_limit(min(top, len(collection.data)), pictures.SHEET_IMAGES, "images on a contact sheet")
    texts = [descriptors] if isinstance(descriptors, str) else descriptors
    result = search_collection(collection, pack, name, texts, with_name=with_name, top=top)
    if sheet:
        pictures.save(pictures.contact_sheet(result, collection), Path(sheet))
    return result
