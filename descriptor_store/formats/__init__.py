"""Descriptor files. docs/pack-format.md describes each format."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.files import parse_json, read_bytes, read_text
from descriptor_store.common.local_paths import expanded
from descriptor_store.common.tables import WORKBOOK_SUFFIXES
from descriptor_store.formats import clip_benchmark, flat, native, sheet
from descriptor_store.formats.class_ids import is_id
from descriptor_store.formats.class_lists import read_class_names
from descriptor_store.formats.pack_file import PackFile
from descriptor_store.pack import Pack

READABLE = ("pack", "csv", "menon", "cupl", "clip-benchmark")
BINARY = ("safetensors", "onnx")
_SHEET_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
DESCRIPTOR_SUFFIXES = (".json", *_SHEET_SUFFIXES)
_NAMED = re.compile(f"({'|'.join(READABLE)}):(.+)", re.DOTALL)
_JSON_START = re.compile(rb"[\xef\xbb\xbf\xff\xfe\x00\s]*\{")  # After any byte-order mark.


def split_source(source: str | Path) -> tuple[str | None, Path]:
    """The format, if it is named, and the path in `PATH` or `FORMAT:PATH`."""
    named = _NAMED.fullmatch(source) if isinstance(source, str) else None
    if named is None:
        return None, Path(source)
    return named[1], expanded(named[2])


def read_pack(source: str | Path, *, classes: Path | None = None, dataset: str | None = None) -> Pack:
    return read_file(source, classes=classes, dataset=dataset).pack


def read_file(
    source: str | Path,
    *,
    classes: Path | None = None,
    dataset: str | None = None,
    replaces: Pack | None = None,
) -> PackFile:
    """Read `PATH`, or `FORMAT:PATH` where the format cannot be told from the file.

    `classes` (a file of class names) and `dataset` (the outer key) are for `clip-benchmark` files.
    A sheet has no place for a template or a kind of mean, so it takes those of the pack that it `replaces`.
    """
    format_name, path = split_source(source)
    with located(path):
        if classes or dataset:
            if format_name not in (None, "clip-benchmark"):
                raise WorkbenchError("--classes and --dataset are only for clip-benchmark files")
            format_name = "clip-benchmark"
        if is_sheet(format_name, path):
            file = PackFile(_scored(sheet.read(path), format_name, path, replaces or Pack()), format="csv")
        else:
            file = _from_json(path, format_name, classes, dataset)
        if not file.pack.classes:
            raise WorkbenchError("the file holds no classes")
    return file


def pack_of_dict(document: Mapping[str, Any]) -> Pack:
    """The pack that a `pack` document or `{"class": ["descriptor", ...]}` would be in a file."""
    with located("the dict"):
        try:
            plain = parse_json(json.dumps(dict(document), allow_nan=False))
        except (TypeError, ValueError) as error:
            raise WorkbenchError(f"it may hold only what JSON does: {error}") from error
        if native.is_pack(plain):
            pack = native.read(plain).pack
        else:
            lists = flat.lists_of(plain)
            pack = flat.read(lists, flat.tell_format(lists, None))
        if not pack.classes:
            raise WorkbenchError("it holds no classes")
    return pack


def is_sheet(format_name: str | None, path: Path) -> bool:
    if format_name in ("menon", "cupl"):
        return path.suffix.lower() in _SHEET_SUFFIXES or (os.path.isfile(path) and not _is_json(path))
    return format_name == "csv" or (format_name is None and not _is_json(path))


def _scored(rows: Pack, format_name: str | None, path: Path, old: Pack) -> Pack:
    """A sheet's pack with a template that suits its text: the old pack's, if that does."""
    like_old = replace(rows, template=old.template, normalize=old.normalize)
    old_kind = "menon" if "{name}" in old.template else "cupl"
    if format_name not in ("menon", "cupl"):
        lists = flat.fragments(rows)
        kept = {text for texts in flat.fragments(old).values() for text in texts}
        is_kept = [text in kept for texts in lists.values() for text in texts]
        # An edited export is of its pack's kind. So is any sheet that holds some of a pack's sentences.
        is_edit = any(is_kept) if old_kind == "cupl" else 2 * sum(is_kept) > len(is_kept)
        format_name = old_kind if is_edit else flat.tell_format(lists, path, is_sheet=True)
        if is_edit and old_kind == "menon":
            flat.refuse_sentences({name: [t for t in lists[name] if t not in kept] for name in lists}, path)
    if format_name == old_kind:
        return like_old
    return flat.as_sentences(rows) if format_name == "cupl" else rows


def _from_json(path: Path, format_name: str | None, classes: Path | None, dataset: str | None) -> PackFile:
    document = _read_json(path)
    if format_name == "pack" or (format_name is None and native.is_pack(document)):
        return native.read(document)
    if format_name == "clip-benchmark" or (
        format_name is None and clip_benchmark.is_clip_benchmark(document, path)
    ):
        pack = clip_benchmark.read(document, _class_names(classes) if classes else None, dataset)
        return PackFile(pack, format="clip-benchmark")
    lists = flat.lists_of(document)
    if format_name is None:
        flat.refuse_class_index(lists, path)
    format_name = format_name or flat.tell_format(lists, path)
    return PackFile(flat.read(lists, format_name), format=format_name)


def _class_names(path: Path) -> object:
    """CLIP_benchmark's names for each data set, or the names in any other class list."""
    with located(path):
        document = _read_json(path) if _is_json(path) else None
    is_by_data_set = isinstance(document, dict) and all(
        isinstance(names, list) and not is_id(key) for key, names in document.items()
    )
    return document if is_by_data_set else read_class_names(path)


def _read_json(path: Path) -> object:
    return parse_json(read_text(path, limits.DESCRIPTOR_FILE_BYTES))


def _is_json(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix[1:] in BINARY:
        raise WorkbenchError(f"a {suffix} export holds no descriptors; use the `pack` export instead")
    if suffix in DESCRIPTOR_SUFFIXES or not os.path.isfile(path):
        return suffix == ".json"
    return bool(_JSON_START.match(read_bytes(path, limits.DESCRIPTOR_FILE_BYTES)))
