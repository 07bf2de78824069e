"""Descriptor files. docs/pack-format.md describes each format."""

import os
import re
from pathlib import Path

from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.files import parse_json, read_bytes, read_text
from descriptor_store.common.tables import WORKBOOK_SUFFIXES
from descriptor_store.formats import clip_benchmark, flat, native, sheet
from descriptor_store.pack import Pack

READABLE = ("pack", "csv", "menon", "cupl", "clip-benchmark")
DESCRIPTOR_SUFFIXES = (".json", ".csv", ".tsv", *WORKBOOK_SUFFIXES)
_NAMED = re.compile(f"({'|'.join(READABLE)}):(.+)", re.DOTALL)
_JSON_START = re.compile(rb"[\xef\xbb\xbf\xff\xfe\x00\s]*\{")  # After any byte-order mark.


def split_source(source: str | Path) -> tuple[str | None, Path]:
    """The format, if it is named, and the path in `PATH` or `FORMAT:PATH`."""
    named = _NAMED.fullmatch(source) if isinstance(source, str) else None
    if named is None:
        return None, Path(source)
    return named[1], Path(os.path.expanduser(named[2]))


def read_pack(source: str | Path, *, classes: Path | None = None, dataset: str | None = None) -> Pack:
    """Read `PATH`, or `FORMAT:PATH` where the format cannot be told from the file.

    `classes` (a file of class names) and `dataset` (the outer key) are for `clip-benchmark` files.
    """
    format_name, path = split_source(source)
    with located(path):
        if classes or dataset:
            if format_name not in (None, "clip-benchmark"):
                raise WorkbenchError("--classes and --dataset are only for clip-benchmark files")
            format_name = "clip-benchmark"
        pack = _read(path, format_name, classes, dataset)
        if not pack.classes:
            raise WorkbenchError("the file holds no classes")
    return pack


def is_sheet(format_name: str | None, path: Path) -> bool:
    return format_name == "csv" or (format_name is None and not _is_json(path))


def _read(path: Path, format_name: str | None, classes: Path | None, dataset: str | None) -> Pack:
    if is_sheet(format_name, path):
        return sheet.read(path)
    document = _read_json(path)
    if format_name == "pack" or (format_name is None and native.is_pack(document)):
        return native.read(document)
    if format_name == "clip-benchmark" or (
        format_name is None and clip_benchmark.is_clip_benchmark(document, path)
    ):
        with located(classes):
            names = _read_json(classes) if classes else None
        return clip_benchmark.read(document, names, dataset)
    lists = flat.lists_of(document)
    return flat.read(lists, format_name or flat.tell_format(lists, path))


def _read_json(path: Path) -> object:
    return parse_json(read_text(path, limits.DESCRIPTOR_FILE_BYTES))


def _is_json(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".safetensors":
        raise WorkbenchError("a safetensors export holds no descriptors; use the `pack` export instead")
    if suffix in DESCRIPTOR_SUFFIXES or not os.path.isfile(path):
        return suffix == ".json"
    return bool(_JSON_START.match(read_bytes(path, limits.DESCRIPTOR_FILE_BYTES)))
