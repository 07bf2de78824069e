"""Descriptor files."""

import re
from pathlib import Path

from descriptor_store import limits
from descriptor_store.errors import WorkbenchError, located
from descriptor_store.files import decode, parse_json, read_bytes
from descriptor_store.formats import flat, native, sheet
from descriptor_store.pack import Pack

READABLE = ("pack", "csv", "menon", "cupl")
_NAMED = re.compile(f"({'|'.join(READABLE)}):(.+)", re.DOTALL)


def split_source(source: str | Path) -> tuple[str | None, Path]:
    """The format, if it is named, and the path in `PATH` or `FORMAT:PATH`."""
    named = _NAMED.fullmatch(source) if isinstance(source, str) else None
    return (named[1], Path(named[2]).expanduser()) if named else (None, Path(source))


def read_pack(source: str | Path) -> Pack:
    """Read `PATH`, or `FORMAT:PATH` where the format cannot be told from the file."""
    format_name, path = split_source(source)
    with located(path):
        pack = _read(path, format_name)
        if not pack.classes:
            raise WorkbenchError("the file holds no classes")
    return pack


def _read(path: Path, format_name: str | None) -> Pack:
    if format_name == "csv" or (format_name is None and path.suffix.lower() != ".json"):
        return sheet.read(path)
    document = parse_json(decode(read_bytes(path, limits.DESCRIPTOR_FILE_BYTES)))
    if format_name == "pack" or (format_name is None and native.is_pack(document)):
        return native.read(document)
    lists = flat.lists_of(document)
    return flat.read(lists, format_name or flat.tell_format(lists, path))
