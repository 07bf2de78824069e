"""Finding the files that a manifest's paths stand for."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from audits.data.folders import has_image_suffix
from audits.images.sources import Source
from audits.options import DataOptions
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.local_paths import expanded
from descriptor_store.common.tables import Table
from descriptor_store.common.text import listing

PATH_COLUMNS = (
    *("path", "file_path", "filepath", "imageRelPath", "image_path", "img_path", "file_name", "filename"),
    *("img_filename", "file", "image", "image_name", "image_id"),
)
_USUAL = (".jpg", ".JPEG", ".png")
_ELSEWHERE = re.compile(r"/|\w+:/")
# Label Studio puts this before the name of an upload.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


def path_columns(options: DataOptions) -> Sequence[str]:
    return [options.path_column] if options.path_column else PATH_COLUMNS


def manifest_sources(table: Table, folder: Path, options: DataOptions) -> tuple[str, list[Source]]:
    """A table's column of paths, and their files."""
    column = table.find(*path_columns(options))
    if column is None:
        present = listing([*map(repr, table.header)], 20) or "none"
        raise WorkbenchError(f"no column of image paths among {present}; name it with --path-column")
    paths = table.column(column)
    if "" in paths:
        raise WorkbenchError(f"line {table.lines[paths.index('')]}: the {column!r} is blank")
    return column, find_files(folder, paths, options.image_root)


def find_files(folder: Path, paths: list[str], image_root: str | Path | None) -> list[Source]:
    """Each path's file. One that is not found stays as it is, to be reported as missing.

    A path may lack its suffix. In a root that the user named, a server's path or URL is found by its end.
    """
    root, is_named_root = expanded(image_root or folder), bool(image_root)
    prefix = os.path.join(root.resolve(), "")  # noqa: PTH118 (a million Path objects would take seconds)
    images_in = cache(_images_by_stem)
    path_of: dict[str, str] = {}

    def existing(file: str) -> str | None:
        if os.path.isfile(file):
            return file
        folder, _, stem = file.rpartition("/")
        names = images_in(folder).get(stem, [])
        if len(names) > 1:
            raise WorkbenchError(f"the path {stem!r} could be {listing(sorted(names))}; add its suffix")
        return f"{folder}/{names[0]}" if names else None

    def find(path: str) -> str:
        is_elsewhere = bool(_ELSEWHERE.match(path))
        plain = path if is_elsewhere else prefix + path
        if not (is_elsewhere and is_named_root):
            return plain if has_image_suffix(path) else existing(plain) or plain
        if file := existing(plain):
            return file
        file = next(filter(None, (existing(prefix + end) for end in _ends(path))), plain)
        if path_of.setdefault(file, path) != path:
            raise WorkbenchError(f"the paths {path_of[file]!r} and {path!r} both lead to {file}; keep one")
        return file

    slashed = (path.replace("\\", "/") for path in paths)
    # The usual path needs no search, nor a call for each of a million rows.
    return [
        prefix + path if path.endswith(_USUAL) and path[0] != "/" and ":" not in path else find(path)
        for path in slashed
    ]


def _images_by_stem(folder: str) -> dict[str, list[str]]:
    found = defaultdict(list)
    with suppress(OSError, ValueError):
        for name in filter(has_image_suffix, os.listdir(folder or "/")):  # noqa: PTH208 (as above)
            found[name.rpartition(".")[0]].append(name)
    return found


def _ends(path: str) -> list[str]:
    """The ends of a server's path, the longest first. Label Studio's local files follow `?d=`."""
    ends = []
    for spelling in dict.fromkeys([path, unquote(path.replace("?d=", "").partition("?")[0])]):
        parts = [part for part in spelling.split("/") if part][-20:]
        ends += ["/".join(parts[start:]) for start in range(len(parts))]
    return ends + [_UPLOAD_PREFIX.sub("", name) for name in ends[-1:]]
