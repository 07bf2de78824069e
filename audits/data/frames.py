"""Tables of typed cells, which may hold pictures and vectors, as a layout. And DataFrames as such tables."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from audits.data.cells import typed_text, typed_texts
from audits.data.dataset import Layout
from audits.data.label_layouts import LABEL_COLUMNS
from audits.data.paths import PATH_COLUMNS, find_files, manifest_sources
from audits.data.values import literal_values
from audits.data.vectors import stacked
from audits.images.given import is_picture, named_source
from audits.images.sources import NoFile, Source
from audits.options import DataOptions
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.tables import Table
from descriptor_store.common.text import fold, listing

_PICTURE_COLUMNS = (*PATH_COLUMNS, "img", "picture", "photo", "bytes", "image_bytes", "content", "jpg", "png")
_LONGEST_LIST_OF_FRACTIONS = 16


@dataclass
class Frame:
    """Columns of Python values, with None for a missing one. `index` has a label for each row."""

    header: list[str]
    columns: list[list[Any]]
    index: Sequence[Any]
    # For columns of class numbers, their names.
    class_names: dict[str, list[str]] = field(default_factory=dict)
    # For columns of ordered categories, those from low to high.
    orders: dict[str, list[str]] = field(default_factory=dict)


def from_pandas(table: Any) -> Frame:
    """A DataFrame's columns, and the levels of its index that have a name."""
    import pandas as pd

    limits.check_limit(table.shape[1], limits.COLUMNS, "columns")
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    frame = Frame([], [], table.index)
    for name, column in [*table.items(), *((name, table.index.get_level_values(name)) for name in levels)]:
        frame.header.append(str(name).strip())
        if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
            frame.orders[frame.header[-1]] = typed_texts(column.dtype.categories)
        if column.dtype.kind in "iufb":  # Each distinct number is written once.
            codes, numbers = pd.factorize(column)
            values = (
                numbers.to_numpy() if numbers.dtype.kind == "f" and numbers.dtype.itemsize < 8 else numbers
            )
            frame.columns.append(np.array([*typed_texts(values), None], object)[codes].tolist())
        else:
            frame.columns.append(
                pd.Series(column, dtype=object).where(np.asarray(column.notna()), None).tolist()
            )
    return frame


def frame_layout(frame: Frame, root: Path, options: DataOptions) -> Layout:
    """The frame as text, with a source for each row. Relative paths start at `root`."""
    if not len(frame.index):
        raise WorkbenchError("found no images")
    is_numbered = isinstance(frame.index[0], int | np.integer)
    lines = frame.index if is_numbered else range(len(frame.index))
    typed = Table(frame.header, frame.columns, lines)
    vectors = options.vector_column
    table, pictures = _as_text(frame, typed, vectors and typed.find(vectors), options)
    if column := _picture_column(table, pictures, root, options):
        layout = _with_pictures(table, typed.column(column), frame.index, root, options)
    else:
        layout = table_layout(table, root, options, frame.index)
    layout.vectors = stacked(typed.column(vectors), lines) if vectors else None
    layout.index, layout.orders, layout.meant = frame.index, frame.orders, literal_values(table)
    return layout


def table_layout(table: Table, root: Path, options: DataOptions, index: Sequence[Any]) -> Layout:
    """A table of paths. With vectors it needs none, and its rows then go by their `index`."""
    if options.vectors is None or options.path_column or table.find(*PATH_COLUMNS):
        return Layout(table, *manifest_sources(table, root, options))
    sources: list[Source] = [*map(NoFile, range(len(index)))]
    names = _told_apart([f"row {label}" for label in index], sources)
    return Layout(table.with_column("path", names), "path", sources)


def _as_text(frame: Frame, typed: Table, vectors: str | None, options: DataOptions) -> tuple[Table, Table]:
    """The columns that may hold paths, labels or groups, as text; and those that hold pictures."""
    renamed_by_user = {*map(fold, [options.label] if options.label else ["label", *LABEL_COLUMNS])}
    texts, pictures = Table([], [], typed.lines), Table([], [], typed.lines)
    for name, cells in zip(typed.header, typed.columns):
        if name == vectors:
            continue
        if name in frame.class_names and not (options.label_names and fold(name) in renamed_by_user):
            cells = _class_name(cells, frame.class_names[name], name)
        if holds_text(cells):
            texts.header.append(name)
            texts.columns.append(typed_texts(cells))
        elif any(map(is_picture, cells)):
            pictures.header.append(name)
            pictures.columns.append(cells)
    return texts, pictures


def holds_text(cells: list[Any]) -> bool:
    """Whether a column may hold paths, labels or groups, going by a cell of each type."""
    samples = dict(zip(map(type, cells), cells)).values()
    return not any(is_picture(cell) or _is_measurement(cell) for cell in samples)


def _is_measurement(cell: object) -> bool:
    """Whether a cell is such as an embedding, which is no label and would be slow to write out."""
    if isinstance(cell, np.ndarray) and cell.ndim != 1:
        return True
    is_long = isinstance(cell, list | np.ndarray) and len(cell) > _LONGEST_LIST_OF_FRACTIONS
    return is_long and any(isinstance(n, float | np.floating) and n % 1 for n in cell)  # type: ignore[attr-defined]


def _class_name(cell: Any, names: list[str], column: str) -> Any:
    if isinstance(cell, list):
        return [_class_name(item, names, column) for item in cell]
    if cell is None or cell == -1:  # The Hub's mark for a withheld label.
        return None
    if cell not in range(len(names)):
        raise WorkbenchError(f"the {column!r} {cell!r} has no name: there are {len(names):,} class names")
    return names[int(cell)]


def _picture_column(table: Table, pictures: Table, root: Path, options: DataOptions) -> str | None:
    """The column of pictures to use. One of another name yields to paths that lead to files."""
    if options.path_column or not pictures.header:
        return options.path_column and pictures.find(options.path_column)
    if column := pictures.find(*_PICTURE_COLUMNS):
        return column
    if paths := table.find(*PATH_COLUMNS):
        written = [*filter(None, table.column(paths))]
        if any(os.path.isfile(str(file)) for file in find_files(root, written, options.image_root)):
            return None
    if len(pictures.header) > 1:
        columns = listing([*map(repr, pictures.header)])
        raise WorkbenchError(f"the columns {columns} hold pictures; name one with --path-column")
    return pictures.header[0]


def _with_pictures(
    table: Table, cells: list[Any], index: Sequence[Any], root: Path, options: DataOptions
) -> Layout:
    """A layout whose column of paths names each picture: by a path that it has, or else by its row."""
    column = table.find(*PATH_COLUMNS) or "path"
    names, sources = [], []
    for row, (cell, label, written) in enumerate(zip(cells, index, table.optional_column(column))):
        name = written or f"row {typed_text(label)}"
        try:
            is_vector_alone = cell is None and options.vectors is not None
            found, source = (name, NoFile(row)) if is_vector_alone else named_source(cell, name)
        except WorkbenchError as error:
            raise WorkbenchError(f"{name}: {error}") from error
        names.append(written or found)
        sources.append(source)
    paths = {row: source for row, source in enumerate(sources) if isinstance(source, str)}
    for row, file in zip(paths, find_files(root, [*paths.values()], options.image_root)):
        sources[row] = file
    return Layout(table.with_column(column, _told_apart(names, sources)), column, sources)


def _told_apart(names: list[str], sources: list[Source]) -> list[str]:
    """The names, numbered where several pictures share one: the Hub drops the folders from paths."""
    if len(set(names)) == len(names):
        return names
    bearers: dict[str, dict[Source, int]] = defaultdict(dict)
    numbers = [bearers[name].setdefault(s, len(bearers[name]) + 1) for name, s in zip(names, sources)]
    return [name if number == 1 else f"{name} ({number})" for name, number in zip(names, numbers)]
