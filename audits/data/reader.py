"""The one reader: any layout becomes a table and a list of sources, and the options then apply alike."""

import os
import sys
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from audits.arrays import distinct
from audits.data import columns, label_layouts, shards
from audits.data.arrow import from_hub
from audits.data.dataset import Dataset, Layout
from audits.data.frames import frame_layout, from_pandas
from audits.data.label_names import class_numbers, read_label_names, with_names
from audits.data.layouts import read_layout
from audits.data.manifests import MANIFEST_SUFFIXES
from audits.data.vectors import check_one_vector_each, check_same_index, read_vectors, rows_for, unit_vectors
from audits.images.sources import Member
from audits.options import DataOptions
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.files import text_encoding
from descriptor_store.common.local_paths import expanded
from descriptor_store.common.text import counted

if TYPE_CHECKING:
    import datasets
    import pandas as pd

Data: TypeAlias = "str | Path | pd.DataFrame | datasets.Dataset"
_DATA_FRAME = "the DataFrame"
_HUB_KINDS = ("Dataset", "DatasetDict", "IterableDataset", "IterableDatasetDict")
_DECIMAL_MARKS = {None: None, "point": ".", "comma": ","}


def is_data_set(path: str | Path) -> bool:
    """Whether the path names a folder, a shard or a manifest, and not a single image. It never raises."""
    is_folder = os.path.isdir(os.path.expanduser(path))
    return is_folder or Path(path).suffix.lower() in (".tar", *MANIFEST_SUFFIXES)


def is_table(value: object) -> bool:
    """Whether the value is a DataFrame or a Hugging Face data set. It imports neither library."""
    return _is_a(value, "pandas", "DataFrame") or _is_a(value, "datasets", *_HUB_KINDS)


def read_dataset(given: Data, options: DataOptions | None = None) -> Dataset:
    """Read a manifest, a folder, WebDataset or Parquet shards, a DataFrame or a Hugging Face `Dataset`."""
    origin, options = _origin(given), options or DataOptions()
    if options.decimal not in _DECIMAL_MARKS:
        raise WorkbenchError(f"--decimal is point or comma, not {options.decimal!r}")
    with text_encoding(options.encoding), located(origin):
        if isinstance(origin, Path):
            return _with_options(origin, read_layout(origin, options), options)
        frame = from_pandas(given) if origin == _DATA_FRAME else from_hub(given)
        return _with_options(origin, frame_layout(frame, Path(), options), options)


def _is_a(value: object, library: str, *kinds: str) -> bool:
    return isinstance(value, tuple(getattr(sys.modules.get(library), kind, ()) for kind in kinds))


def _origin(given: object) -> Path | str:
    if isinstance(given, str | os.PathLike):
        return expanded(os.fspath(given))
    if _is_a(given, "pandas", "DataFrame"):
        return _DATA_FRAME
    if _is_a(given, "datasets", "Dataset"):
        return "the Dataset"
    hint = "; load one split, without streaming" if is_table(given) else ""
    raise WorkbenchError(f"data is a path, a DataFrame or a Dataset, not {type(given).__name__}{hint}")


def _with_options(origin: Path | str, data: Layout, options: DataOptions) -> Dataset:
    decimal, meant = _DECIMAL_MARKS[options.decimal], columns.meant_values(options.map) | data.meant
    if not data.sources:
        raise WorkbenchError("found no images")
    limits.check_limit(len(data.sources), limits.IMAGES, "images")
    listed, from_shards = len(data.sources), isinstance(data.sources[0], Member)
    if options.join:
        _join(data, Path(options.join))
    names_from = options.label_names or (_names_beside(Path(origin)) if from_shards else None)
    label_columns = _read_labels(data, options, names_from)
    kept = np.arange(listed)
    for condition in options.where:
        kept = kept[_filter(data, condition, meant, decimal)]
    if from_shards:
        shards.check_one_image_each(data.table)
    table, sources, notes = label_layouts.one_row_each(
        data.table, data.sources, data.path_column, label_columns
    )
    notes = [*data.notes, *notes]
    orders = {name: order for name, order in data.orders.items() if {*table.column(name)} <= {*order, ""}}
    for rule in options.bins:
        table, column, bins, unknowns = columns.binned(table, rule, meant, decimal)
        orders[column] = bins
        notes += unknowns
    paths, firsts = table.column(data.path_column), kept
    if len(sources) < len(kept):  # Rows were merged, and each image takes the place of its first.
        first_of = dict(zip(reversed(data.sources), reversed(kept.tolist())))
        firsts = np.array([first_of[source] for source in data.sources])
    used, vectors = distinct(firsts), None
    if options.vectors is not None:
        brought = read_vectors(options) if data.vectors is None else data.vectors
        if origin == _DATA_FRAME and _is_a(options.vectors, "pandas", "Series", "DataFrame"):
            check_same_index(options.vectors, data.index if len(brought) == listed else data.index[used])
        if len(brought) == listed and len(used) < len(kept):
            check_one_vector_each(brought, kept, firsts, data.table.column(data.path_column))
        vectors = unit_vectors(brought, rows_for(brought, listed, used), paths)
    return Dataset(
        origin,
        paths,
        sources,
        table,
        label_columns,
        orders=orders,
        notes=notes,
        files=[*data.files, *filter(None, [options.vector_file])],
        meant=meant,
        vectors=vectors,
        index=data.index[used] if origin == _DATA_FRAME else None,
    )


def _join(data: Layout, path: Path) -> None:
    data.table, unmatched = columns.joined(data.table, data.path_column, path)
    data.files.append(path)
    if unmatched:
        data.notes.append(f"{path.name} has no row for {counted(unmatched, 'image')}.")


def _names_beside(shard: Path) -> Path | None:
    places = [shard, *shard.resolve().parents[:2]]
    return next((path for place in places if (path := place / "classnames.txt").is_file()), None)


def _read_labels(data: Layout, options: DataOptions, names_from: str | Path | None) -> list[str]:
    """Turn the labels into names, with `--map` on the way. Returns the columns that may hold them."""
    names = read_label_names(names_from) if names_from else []
    data.table, label_columns, notes = label_layouts.find_labels(data.table, options.label)
    for column in label_columns:
        data.table = label_layouts.without_vectors(data.table, column, class_numbers(names))
    data.table = columns.mapped(data.table, options.map)
    if names_from:
        data.files.append(Path(names_from))
        for column in label_columns:
            data.table, naming = with_names(data.table, column, names)
            notes += naming
    data.notes += notes
    return label_columns


def _filter(data: Layout, condition: str, meant: frozenset[str], decimal: str | None) -> list[bool]:
    keep = columns.matching_rows(data.table, condition, meant, decimal)
    if not any(keep):
        raise WorkbenchError(f"no row is left after --where {condition}")
    data.notes.append(f"The filter {condition} kept {sum(keep):,} of {counted(len(keep), 'row')}.")
    data.table, data.sources = data.table.filtered(keep), [*compress(data.sources, keep)]
    return keep
