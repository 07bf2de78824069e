"""Parquet files and Hugging Face data sets as frames. No picture is copied into memory."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from audits.data import folders
from audits.data.frames import Frame
from audits.images.parquet import ParquetCell, cell_batches, open_parquet, parquet_errors
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.text import listing

# `data/train-00000-of-00002.parquet`
HUB_SHARD = re.compile(r"(?:.*/)?([^/]+?)-\d{5}(-of-\d{5}(-\w+)?)?\.parquet", re.IGNORECASE)


def from_hub(dataset: Any) -> Frame:
    """A `datasets.Dataset`, with its pictures as they are stored: decoding them would lose their bytes."""
    if dataset.format["type"] == "custom":
        raise WorkbenchError("its transform would not be applied; use map(), or drop it with with_format()")
    for name, feature in dataset.features.items():
        if (mode := getattr(feature, "mode", None)) not in (None, "RGB"):
            raise WorkbenchError(f"the mode {mode!r} of {name!r} would not be applied; convert with map()")
    table = dataset.with_format("arrow")[:]
    columns = [_views(column) if _holds_bytes(column.type) else _values(column) for column in table.columns]
    names = _class_names(dataset.features.arrow_schema.metadata)
    return Frame(table.column_names, columns, range(len(table)), names)


def from_parquet(path: Path) -> Frame:
    with parquet_errors(), open_parquet(path) as file:
        limits.check_limit(file.metadata.num_rows, limits.IMAGES, "rows")
        limits.check_limit(file.metadata.num_columns, limits.COLUMNS, "columns")
        schema = file.schema_arrow
        pictures = {column.name: column.type for column in schema if _holds_bytes(column.type)}
        plain = [c.name for c in schema if c.name not in pictures and "binary" not in str(c.type)]
        table = file.read(plain)
        cells = (_places(file, str(path.absolute()), name, kind) for name, kind in pictures.items())
        columns = [*map(_values, table.columns), *cells]
        rows = range(1, file.metadata.num_rows + 1)
        return Frame([*table.column_names, *pictures], columns, rows, _class_names(schema.metadata))


def from_parquet_shards(root: Path, shards: list[str]) -> Frame:
    """The files as one frame, with the column `split` from their names or folders."""
    subsets = {
        "/".join(part for part in shard.split("/")[:-1] if not folders.is_above_classes(part))
        for shard in shards
    }
    if len(subsets) > 1:
        raise WorkbenchError(f"holds Parquet files in {listing(sorted(subsets))}; name one folder or file")
    parts: list[Frame] = []
    for shard in shards:
        with located(shard) if len(shards) > 1 else nullcontext():
            parts.append(part := from_parquet(root / shard))
            if "split" not in map(str.lower, part.header):
                named = HUB_SHARD.fullmatch(shard)
                split = folders.split_of(shard.rpartition(".")[0]) or (named[1] if named else "")
                part.header.append("split")
                part.columns.append([split] * len(part.index))
            if (part.header, part.class_names) != (parts[0].header, parts[0].class_names):
                raise WorkbenchError(f"its columns or class names are not those of {shards[0]}")
    columns = [[*chain(*cells)] for cells in zip(*(part.columns for part in parts))]
    return Frame(parts[0].header, columns, range(1, len(columns[0]) + 1), parts[0].class_names)


def _holds_bytes(kind: Any) -> bool:
    from pyarrow import types

    if types.is_struct(kind) and kind.get_field_index("bytes") >= 0:
        kind = kind.field("bytes").type
        return bool(types.is_null(kind) or _holds_bytes(kind))
    return bool(types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind))


def _values(column: Any) -> list[Any]:
    """The cells as Python values. Vectors stay arrays, and narrow floats keep their few digits."""
    from pyarrow import types

    if types.is_floating(getattr(column.type, "value_type", column.type)) and not types.is_float64(
        column.type
    ):
        return [*column.to_numpy()]
    return list(column.to_pylist())


def _views(column: Any) -> list[Any]:
    """Cells whose bytes stay in Arrow's mapped file."""
    from pyarrow import types

    if not types.is_struct(column.type):
        return [memoryview(cell.as_buffer()) if cell.is_valid else None for cell in column]
    fields = dict(zip((field.name for field in column.type), column.flatten()))
    paths = fields["path"].to_pylist() if "path" in fields else repeat(None)
    return _hub_cells(_views(fields["bytes"]), paths)


def _places(file: Any, path: str, name: str, kind: Any) -> list[Any]:
    """Cells that say where their bytes are."""
    from pyarrow import types

    column = f"{name}.bytes" if types.is_struct(kind) else name
    present = chain.from_iterable(_present(file, column, group) for group in range(file.num_row_groups))
    places = [ParquetCell(path, column, row) if is_there else None for row, is_there in enumerate(present)]
    has_paths = types.is_struct(kind) and kind.get_field_index("path") >= 0
    paths = file.read([f"{name}.path"]).column(0).flatten()[0].to_pylist() if has_paths else repeat(None)
    return _hub_cells(places, paths)


def _hub_cells(contents: list[Any], paths: Iterable[str | None]) -> list[Any]:
    return [
        None if content is None and path is None else {"bytes": content, "path": path}
        for content, path in zip(contents, paths)
    ]


def _present(file: Any, column: str, group: int) -> Iterable[bool]:
    """Which of a row group's cells hold bytes. The file's statistics mostly say, so that none is read."""
    facts = file.metadata.row_group(group)
    chunks = map(facts.column, range(facts.num_columns))
    counts = next((chunk.statistics for chunk in chunks if chunk.path_in_schema == column), None)
    if counts is not None and counts.has_null_count and counts.null_count in (0, facts.num_rows):
        return repeat(not counts.null_count, facts.num_rows)
    return (cell is not None for batch in cell_batches(file, column, group) for cell in batch)


def _class_names(metadata: Mapping[bytes, bytes] | None) -> dict[str, list[str]]:
    """The names of each `ClassLabel` column, or column of lists of them, from the Hub's metadata."""
    try:
        features = json.loads((metadata or {}).get(b"huggingface", b"{}")).get("info", {}).get("features", {})
        items = {n: f[0] if isinstance(f, list) else f.get("feature", f) for n, f in features.items()}
        return {
            name: [*map(str, item["names"])]
            for name, item in items.items()
            if isinstance(item, dict) and item.get("_type") == "ClassLabel"
        }
    except (ValueError, AttributeError, LookupError, TypeError) as error:
        raise WorkbenchError(f"its Hugging Face metadata is damaged: {error!r}") from error
