"""The one reader: any layout becomes a table and a list of sources, and the options then apply alike."""

import os
import re
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from audits.data import columns, folders
from audits.data.dataset import Dataset
from audits.data.labels import named_by_index
from audits.data.manifests import MANIFEST_SUFFIXES, read_manifest
from audits.images.sources import Source
from audits.options import DataOptions
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.files import read_text, text_encoding
from descriptor_store.common.tables import Table
from descriptor_store.common.text import counted, listing

PATH_COLUMNS = (
    *("path", "file_path", "filepath", "imageRelPath", "image_path", "img_path", "file_name", "filename"),
    *("img_filename", "file", "image"),
)
LABEL_COLUMNS = ("labels", "class", "class_name", "category", "object", "y", "imagenet_synonyms", "topics")
_MANIFEST = re.compile(r"(metadata|manifest)\.(csv|tsv|jsonl|parquet|xlsx)", re.IGNORECASE)


class _Layout(NamedTuple):
    table: Table
    path_column: str
    sources: list[Source]
    files: list[Path]
    notes: list[str]


def is_data_set(path: str | Path) -> bool:
    """Whether the path names a folder, a shard or a manifest, and not a single image. It never raises."""
    is_folder = os.path.isdir(os.path.expanduser(path))
    return is_folder or Path(path).suffix.lower() in (".tar", *MANIFEST_SUFFIXES)


def read_dataset(origin: str | Path, options: DataOptions | None = None) -> Dataset:
    """Read a manifest, a folder of class folders, an imagefolder or WebDataset shards."""
    origin, options = Path(origin).expanduser(), options or DataOptions()
    with text_encoding(options.encoding), located(origin):
        table, path_column, sources, files, notes = _layout(origin, options)
        if not sources:
            raise WorkbenchError("found no images")
        limits.check_limit(len(sources), limits.IMAGES, "images")
        if options.join:
            table, unmatched = columns.joined(table, path_column, Path(options.join))
            if unmatched:
                notes.append(f"{Path(options.join).name} has no row for {counted(unmatched, 'image')}.")
        table = columns.mapped(table, list(options.map))
        label_columns = _label_columns(table, options.label)
        if names := _label_names(origin, options, from_shards=not isinstance(sources[0], str)):
            for column in label_columns:
                table = columns.converted(table, column, lambda cell: named_by_index(cell, names))
        for condition in options.where:
            keep = columns.matching_rows(table, condition)
            if not any(keep):
                raise WorkbenchError(f"no row is left after --where {condition}")
            notes.append(f"The filter {condition} kept {sum(keep):,} of {counted(len(keep), 'row')}.")
            kept_columns = [[*compress(column, keep)] for column in table.columns]
            table = Table(table.header, kept_columns, [*compress(table.lines, keep)])
            sources = [*compress(sources, keep)]
        files += [Path(given) for given in (options.join, options.label_names) if given]
        orders = {}
        for rule in options.bins:
            table, column, bins = columns.binned(table, rule)
            orders[column] = bins
        return Dataset(origin, table.column(path_column), sources, table, label_columns, orders, notes, files)


def _layout(origin: Path, options: DataOptions) -> _Layout:
    if origin.suffix.lower() == ".tar":
        table, sources = folders.tar_shards(origin.parent, [origin.name])
        return _Layout(table, "path", sources, [origin], [])
    if not origin.is_dir():
        return _manifest(origin, options)
    if manifest := _manifest_in(origin):
        with located(manifest.name):
            return _manifest(manifest, options)
    splits = [path for path in sorted(origin.iterdir()) if path.name.lower() in folders.SPLIT_FOLDERS]
    if inner := [split.name for split in splits if _manifest_in(split)]:
        raise WorkbenchError(
            f"each split has its own metadata file; name one of the folders {listing(inner)}"
        )
    found = list(folders.files_under(str(origin)))
    paths = [path for path in found if folders.may_be_image(path)]
    if shards := [path for path in paths if path.lower().endswith(".tar")]:
        if len(shards) < len(paths):
            loose = next(path for path in paths if path not in shards)
            raise WorkbenchError(
                f"holds both tar shards ({shards[0]}) and other files ({loose}); keep one kind"
            )
        table, sources = folders.tar_shards(origin, shards)
        return _Layout(table, "path", sources, [origin / shard for shard in shards], [])
    others = [path for path in found if not folders.may_be_image(path)]
    notes = (
        [f"Passed over {counted(len(others), 'file')} of other kinds: {listing(others, 3)}."]
        if others
        else []
    )
    return _Layout(folders.class_folders(paths), "path", _resolved(origin, paths), [], notes)


def _manifest_in(folder: Path) -> Path | None:
    found = [path for path in sorted(folder.glob("*.*")) if _MANIFEST.fullmatch(path.name)]
    if len(found) > 1:
        raise WorkbenchError(f"holds {listing([path.name for path in found])}; name the one to use")
    return found[0] if found else None


def _manifest(path: Path, options: DataOptions) -> _Layout:
    names = [options.path_column] if options.path_column else PATH_COLUMNS
    table = read_manifest(path, names, [options.label or "label", *LABEL_COLUMNS])
    column = table.find(*names)
    if column is None:
        present = listing([*map(repr, table.header)], 20) or "none"
        raise WorkbenchError(f"no column of image paths among {present}; name it with --path-column")
    paths = table.column(column)
    if "" in paths:
        raise WorkbenchError(f"line {table.lines[paths.index('')]}: the {column!r} is blank")
    sources = _resolved(Path(options.image_root or path.parent).expanduser(), paths, "\\")
    return _Layout(table, column, sources, [path], [])


def _resolved(root: Path, paths: list[str], separator: str = "/") -> list[Source]:
    prefix = f"{root.resolve()}{os.sep}"
    slashed = (path.replace(separator, "/") for path in paths)
    return [path if path[0] == "/" or path[1:3] == ":/" else prefix + path for path in slashed]


def _label_columns(table: Table, chosen: str | None) -> list[str]:
    if chosen:
        table.column(chosen)
    if found := table.find(chosen or "label"):
        return [found]
    return [found for name in LABEL_COLUMNS if (found := table.find(name))]


def _label_names(origin: Path, options: DataOptions, from_shards: bool) -> list[str]:
    """The names of integer labels: `A,B,C`, or a file with one a line. Shards bring theirs along."""
    given = options.label_names
    if given and "," in given and not os.path.isfile(given):
        return [name.strip() for name in given.split(",")]
    places = [origin, *origin.resolve().parents[:2]] if from_shards else []
    beside = (path for place in places if (path := place / "classnames.txt").is_file())
    file = Path(given) if given else next(beside, None)
    if file is None:
        return []
    with located(file):
        names = [line.strip() for line in read_text(file, limits.TABLE_FILE_BYTES).strip().splitlines()]
        if "" in names:
            raise WorkbenchError(f"line {names.index('') + 1} is blank, which would shift the names below it")
    return names
