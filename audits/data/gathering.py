"""Images that need no labels, from single images and whole data sets."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from audits.arrays import Float16Array
from audits.data.reader import Data, is_data_set, is_table, read_dataset
from audits.data.vectors import read_vectors, rows_for, unit_vectors
from audits.images.given import GivenImage, named_source
from audits.images.sources import Source
from audits.options import DataOptions
from descriptor_store.common.errors import WorkbenchError, located

Images: TypeAlias = "Data | GivenImage | Iterable[GivenImage]"


@dataclass
class Gathered:
    """Paths to show and sources to read. `vectors` and `index` are as in a `Dataset`."""

    paths: list[str] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    vectors: Float16Array | None = None
    index: Any = None


def one_image(image: object, fallback_name: str = "the image") -> tuple[str, Source]:
    with located(fallback_name):
        name, source = named_source(image, fallback_name)
    return (str(Path(name)), str(Path(source).absolute())) if isinstance(source, str) else (name, source)


def gather(images: Images, reading: DataOptions) -> Gathered:
    """A folder, a manifest or a table stands for all of its images, and `reading` applies to it."""
    is_one = is_table(images) or isinstance(images, str | bytes | bytearray | memoryview | Mapping)
    items: list[Any] = [*images] if isinstance(images, Iterable) and not is_one else [images]
    are_sets = [is_table(item) or (isinstance(item, str | Path) and is_data_set(item)) for item in items]
    if reading.vectors is not None and any(are_sets) and len(items) > 1:
        raise WorkbenchError("--vectors go with one data set, or with single images")
    if reading.where and not all(are_sets):
        raise WorkbenchError("--where filters data sets, and single images have no columns")
    found = Gathered()
    for number, (item, is_set) in enumerate(zip(items, are_sets)):
        if is_set:
            data = read_dataset(item, reading)
            found.paths += (
                _from_here(data.paths, item, reading) if isinstance(data.origin, Path) else data.paths
            )
            found.sources += data.sources
            found.vectors, found.index = data.vectors, data.index if len(items) == 1 else None
        else:
            name, source = one_image(item, f"image {number}")
            found.paths.append(name)
            found.sources.append(source)
    if reading.vectors is not None and found.vectors is None:
        brought = read_vectors(reading)
        found.vectors = unit_vectors(
            brought, rows_for(brought, len(items), np.arange(len(items))), found.paths
        )
    return found


def _from_here(paths: list[str], origin: str | Path, reading: DataOptions) -> list[str]:
    """A data set's paths as they lead from the working folder."""
    root = Path(reading.image_root or (origin if Path(origin).is_dir() else Path(origin).parent))
    return [str(root / path) for path in paths]
