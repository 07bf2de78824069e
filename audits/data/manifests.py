"""A manifest of any file type as a table of text."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.files import decode, parse_json, read_bytes
from descriptor_store.common.tables import WORKBOOK_SUFFIXES, Table, cell_text, read_table

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
MANIFEST_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".parquet", *_JSON_SUFFIXES, *WORKBOOK_SUFFIXES)


def read_manifest(path: Path, key_columns: Collection[str], likely: Collection[str] = ()) -> Table:
    """A header row has one of `key_columns`. Having one of `likely` too tells it from a title."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return _parquet(path)
    if suffix not in _JSON_SUFFIXES:
        return read_table(path, [key_columns], limits.TABLE_FILE_BYTES, likely)
    text = decode(read_bytes(path, limits.TABLE_FILE_BYTES))
    if text.lstrip().startswith("["):
        return _from_records(dict(enumerate(parse_json(text), start=1)))
    records = {}
    for line, row in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), start=1):
        if row.strip():
            with located(f"line {line}"):
                records[line] = parse_json(row)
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
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            limits.check_limit(file.metadata.num_rows, limits.IMAGES, "rows")
            limits.check_limit(file.metadata.num_columns, limits.COLUMNS, "columns")
            # Embedded pictures and other binary or nested columns hold no path, label or group.
            kinds = (pyarrow.types.is_binary, pyarrow.types.is_large_binary, pyarrow.types.is_struct)
            header = [column.name for column in file.schema_arrow if not any(k(column.type) for k in kinds)]
            table = file.read(columns=header)
    except (OSError, pyarrow.ArrowException) as error:
        raise WorkbenchError(f"not a readable Parquet file: {error}") from error
    columns = [[_text(value) for value in column.to_pylist()] for column in table.columns]
    return Table(table.column_names, columns, range(1, table.num_rows + 1))


def _text(value: object) -> str:
    if isinstance(value, list):
        return json.dumps([_text(item) for item in value], ensure_ascii=False)
    is_nan = value != value
    return "" if is_nan else cell_text(value).strip()
