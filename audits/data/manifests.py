"""A manifest of any file type as a table of text."""

import io
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import JSON_SUFFIXES, parse_json, read_text
from descriptor_store.common.tables import WORKBOOK_SUFFIXES, Table, cell_text, read_table

MANIFEST_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".parquet", *JSON_SUFFIXES, *WORKBOOK_SUFFIXES)


def read_manifest(path: Path, key_columns: Collection[str], likely: Collection[str] = ()) -> Table:
    """Read a table whose header has one of `key_columns`. One of `likely` tells it from a title."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return _parquet(path)
    if suffix not in JSON_SUFFIXES:
        return read_table(path, [key_columns], limits.TABLE_FILE_BYTES, likely)
    text = read_text(path, limits.TABLE_FILE_BYTES)
    if text.lstrip().startswith("["):
        return _from_records(dict(enumerate(parse_json(text), start=1)))
    # pandas' parser would round or refuse long integers, and let a repeated key replace the first.
    records = {}
    for line, row in enumerate(io.StringIO(text, newline=None), start=1):
        try:
            if row.strip():
                records[line] = parse_json(row)
        except WorkbenchError as error:
            raise WorkbenchError(f"line {line}: {error}") from error
    return _from_records(records)


def _from_records(records: dict[int, Any]) -> Table:
    for line, record in records.items():
        if not isinstance(record, dict):
            raise WorkbenchError(f'record {line} is not an object such as {{"path": ..., "label": ...}}')
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    limits.check_limit(len(header), limits.COLUMNS, "columns")
    columns = [[_text(record.get(key)) for record in records.values()] for key in header]
    return Table(header, columns, list(records))


def _parquet(path: Path) -> Table:
    import pandas as pd
    from pyarrow import ArrowException, parquet, types

    try:
        with parquet.ParquetFile(path) as file:
            limits.check_limit(file.metadata.num_rows, limits.IMAGES, "rows")
            limits.check_limit(file.metadata.num_columns, limits.COLUMNS, "columns")
            # Embedded pictures and other binary or nested columns hold no path, label or group.
            kinds = (types.is_binary, types.is_large_binary, types.is_struct)
            header = [column.name for column in file.schema_arrow if not any(k(column.type) for k in kinds)]
        # Arrow's types keep long integers exact beside blanks, and a saved index stays a column.
        frame = pd.read_parquet(
            path, columns=header, dtype_backend="pyarrow", to_pandas_kwargs={"ignore_metadata": True}
        )
        columns = [["" if cell is pd.NA else _text(cell) for cell in frame[name].tolist()] for name in header]
    except (OSError, ValueError, ArrowException) as error:
        raise WorkbenchError(f"not a readable Parquet file: {error}") from error
    return Table(header, columns, range(1, len(frame) + 1))


def _text(value: object) -> str:
    if isinstance(value, list):
        return json.dumps([_text(item) for item in value], ensure_ascii=False)
    is_nan = value != value
    return "" if is_nan else cell_text(value).strip()
