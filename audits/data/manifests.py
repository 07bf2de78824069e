"""A manifest of any file type as a table of text."""

import re
from collections.abc import Collection
from pathlib import Path

from audits.data.arrow import from_parquet
from audits.data.cells import typed_texts
from audits.data.frames import holds_text
from audits.data.records import read_records
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import JSON_SUFFIXES, read_text
from descriptor_store.common.tables import WORKBOOK_SUFFIXES, NoHeaderError, Table, read_table

MANIFEST_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".parquet", *JSON_SUFFIXES, *WORKBOOK_SUFFIXES)
# The start of a list with spaces: CelebA's count of rows, or Caffe's `a.jpg 3`.
_SPACED = re.compile(r"\s*(?:(?P<count>\d{1,9})|[^\s,;|]+\.\w{3,4}[ \t]+\d+)[ \t]*[\r\n]")


def read_manifest(path: Path, key_columns: Collection[str], likely: Collection[str] = ()) -> Table:
    """Read a table whose header has one of `key_columns`. One of `likely` tells it from a title."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return _parquet(path)
    if suffix in JSON_SUFFIXES:
        records = read_records(read_text(path, limits.TABLE_FILE_BYTES))
        header = list(dict.fromkeys(key for record in records.values() for key in record))
        limits.check_limit(len(header), limits.COLUMNS, "columns")
        columns = [typed_texts(record.get(key) for record in records.values()) for key in header]
        return Table(header, columns, list(records))
    try:
        return read_table(path, [key_columns], limits.TABLE_FILE_BYTES, likely)
    except NoHeaderError:
        if suffix == ".txt" and (start := _SPACED.match(text := read_text(path, limits.TABLE_FILE_BYTES))):
            return _spaced(text, start["count"])
        raise


def _spaced(text: str, count: str | None) -> Table:
    rows = {line: row.split() for line, row in enumerate(text.splitlines(), start=1) if row.strip()}
    header = ["path", "label"]
    if count:
        del rows[next(iter(rows))]
        header = rows.pop(next(iter(rows), 0), [])
        if len(rows) != int(count):
            raise WorkbenchError(f"its first line counts {count} rows, but it has {len(rows)}; mend that")
        if rows and len(next(iter(rows.values()))) > len(header):  # CelebA does not name its first column.
            header.insert(0, "path")
    limits.check_limit(len(header), limits.COLUMNS, "columns")
    for line, row in rows.items():
        if len(row) != len(header):
            raise WorkbenchError(f"line {line} has {len(row)} cells between spaces, not {len(header)}")
    return Table(header, [[row[index] for row in rows.values()] for index in range(len(header))], list(rows))


def _parquet(path: Path) -> Table:
    frame = from_parquet(path)
    kept = [(name, cells) for name, cells in zip(frame.header, frame.columns) if holds_text(cells)]
    return Table([name for name, _ in kept], [typed_texts(cells) for _, cells in kept], frame.index)
