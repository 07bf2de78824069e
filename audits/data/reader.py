"""The one reader: any layout becomes a table and a list of sources, and the options then apply alike."""

import os
from itertools import compress
from pathlib import Path

from audits.data import columns, label_layouts, shards
from audits.data.dataset import Dataset
from audits.data.label_names import class_numbers, read_label_names, with_names
from audits.data.layouts import Layout, read_layout
from audits.data.manifests import MANIFEST_SUFFIXES
from audits.options import DataOptions
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.files import text_encoding
from descriptor_store.common.local_paths import expanded
from descriptor_store.common.text import counted

_DECIMAL_MARKS = {None: None, "point": ".", ".": ".", "comma": ",", ",": ","}


def is_data_set(path: str | Path) -> bool:
    """Whether the path names a folder, a shard or a manifest, and not a single image. It never raises."""
    is_folder = os.path.isdir(os.path.expanduser(path))
    return is_folder or Path(path).suffix.lower() in (".tar", *MANIFEST_SUFFIXES)


def read_dataset(origin: str | Path, options: DataOptions | None = None) -> Dataset:
    """Read a manifest, a folder of class folders, an imagefolder or WebDataset shards."""
    origin, options = expanded(origin), options or DataOptions()
    if options.decimal not in _DECIMAL_MARKS:
        raise WorkbenchError(f"--decimal is point or comma, not {options.decimal!r}")
    decimal, meant = _DECIMAL_MARKS[options.decimal], columns.meant_values(options.map)
    with text_encoding(options.encoding), located(origin):
        data = read_layout(origin, options)
        if not data.sources:
            raise WorkbenchError("found no images")
        limits.check_limit(len(data.sources), limits.IMAGES, "images")
        from_shards = not isinstance(data.sources[0], str)
        if options.join:
            _join(data, Path(options.join))
        names_from = options.label_names or (_names_beside(origin) if from_shards else None)
        label_columns = _read_labels(data, options, names_from)
        for condition in options.where:
            _filter(data, condition, meant, decimal)
        if from_shards:
            shards.check_one_image_each(data.table)
        table, sources, notes = label_layouts.one_row_each(
            data.table, data.sources, data.path_column, label_columns
        )
        notes = [*data.notes, *notes]
        orders = {}
        for rule in options.bins:
            table, column, bins, unknowns = columns.binned(table, rule, meant, decimal)
            orders[column] = bins
            notes += unknowns
        paths = table.column(data.path_column)
        return Dataset(origin, paths, sources, table, label_columns, orders, notes, data.files, meant)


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


def _filter(data: Layout, condition: str, meant: frozenset[str], decimal: str | None) -> None:
    keep = columns.matching_rows(data.table, condition, meant, decimal)
    if not any(keep):
        raise WorkbenchError(f"no row is left after --where {condition}")
    data.notes.append(f"The filter {condition} kept {sum(keep):,} of {counted(len(keep), 'row')}.")
    data.table, data.sources = data.table.filtered(keep), [*compress(data.sources, keep)]
