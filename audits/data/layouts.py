"""Each layout of a data set as a table with a source for each row."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from audits.data import arrow, folders, shards
from audits.data.dataset import Layout
from audits.data.frames import frame_layout, table_layout
from audits.data.label_layouts import LABEL_COLUMNS
from audits.data.manifests import read_manifest
from audits.data.paths import path_columns
from audits.data.vectors import stacked
from audits.images.sources import Source
from audits.options import DataOptions
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.tables import NoHeaderError, Table
from descriptor_store.common.text import counted, listing

# Hugging Face's names, and Roboflow's.
_MANIFEST = re.compile(
    r"(metadata|manifest)\.(csv|tsv|jsonl|parquet|xlsx)|_(classes|annotations)\.(csv|coco\.json)",
    re.IGNORECASE,
)


def read_layout(origin: Path, options: DataOptions) -> Layout:
    if origin.suffix.lower() == ".tar":
        return _shards(origin.parent, [origin.name])
    if not origin.is_dir():
        return _manifest(origin, options)
    if manifest := _manifest_in(origin):
        with located(manifest.name):
            return _manifest(manifest, options)
    found = list(folders.files_under(str(origin)))
    paths = [path for path in found if folders.may_be_image(path)]
    others = [path for path in found if not folders.may_be_image(path)]
    described = {
        folder for folder, _, name in (p.rpartition("/") for p in others) if _MANIFEST.fullmatch(name)
    }
    if splits := sorted(filter(folders.is_above_classes, described)):
        return _splits(origin, splits, paths, options)
    if archives := [path for path in paths if path.lower().endswith(".tar")]:
        if loose := [path for path in paths if not path.lower().endswith(".tar")]:
            raise WorkbenchError(
                f"holds both tar shards ({archives[0]}) and other files ({loose[0]}); keep one kind"
            )
        return _shards(origin, archives)
    tables = [path for path in others if path.lower().endswith(".parquet")]
    # Beside the Hub's shards, an image is a picture for the README.
    if tables := [*filter(arrow.HUB_SHARD.fullmatch, tables)] if paths else tables:
        layout = frame_layout(arrow.from_parquet_shards(origin, tables), origin, options)
        loose = [] if isinstance(layout.sources[0], str) else paths
        notes = _passed_over(loose, "beside the Parquet files")
        return replace(layout, files=[origin / table for table in tables], notes=notes)
    prefix = f"{origin.resolve()}{os.sep}"
    sources: list[Source] = [prefix + path for path in paths]
    return Layout(folders.class_folders(paths), "path", sources, [], _passed_over(others, "of other kinds"))


def _passed_over(paths: list[str], why: str) -> list[str]:
    return [f"Passed over {counted(len(paths), 'file')} {why}: {listing(paths, 3)}."] if paths else []


def _shards(root: Path, archives: list[str]) -> Layout:
    table, sources, spare = shards.read_shards(root, archives)
    notes = _passed_over(spare, "beside the image of the same key")
    return Layout(table, "path", sources, [root / archive for archive in archives], notes)


def _splits(origin: Path, splits: list[str], images: list[str], options: DataOptions) -> Layout:
    """The manifests of `train/`, `test/` and the like as one, with the column `split`."""
    parts: list[Layout] = []
    for split in splits:
        manifest = _manifest_in(origin / split)
        assert manifest
        with located(f"{split}/{manifest.name}"):
            part = _manifest(manifest, options)
        paths = [os.path.join(split, path) for path in part.table.column(part.path_column)]  # noqa: PTH118
        part.table = part.table.with_column(parts[0].path_column if parts else part.path_column, paths)
        if not part.table.find("split"):
            part.table = part.table.with_column("split", [folders.split_of(split)] * len(paths))
        parts.append(part)
    header = list(dict.fromkeys(name for part in parts for name in part.table.header if name))
    columns = [[cell for part in parts for cell in part.table.optional_column(name)] for name in header]
    unlisted = [path for path in images if not path.startswith(tuple(f"{split}/" for split in splits))]
    return Layout(
        Table(header, columns, [line for part in parts for line in part.table.lines]),
        parts[0].path_column,
        [source for part in parts for source in part.sources],
        [file for part in parts for file in part.files],
        _passed_over(unlisted, "in folders without a metadata file"),
        meant=frozenset().union(*(part.meant for part in parts)),
        vectors=None if parts[0].vectors is None else _joined_vectors(parts),
    )


def _joined_vectors(parts: list[Layout]) -> NDArray[Any]:
    rows = [row for part in parts if part.vectors is not None for row in part.vectors]
    return stacked(rows, [line for part in parts for line in part.table.lines])


def _manifest_in(folder: Path) -> Path | None:
    found = [path for path in sorted(folder.glob("*.*")) if _MANIFEST.fullmatch(path.name)]
    if len(found) > 1:
        raise WorkbenchError(f"holds {listing([path.name for path in found])}; name the one to use")
    return found[0] if found else None


def _manifest(path: Path, options: DataOptions) -> Layout:
    if path.suffix.lower() == ".parquet":
        return replace(frame_layout(arrow.from_parquet(path), path.parent, options), files=[path])
    labels = [options.label or "label", *LABEL_COLUMNS]
    keys = [*path_columns(options), *([] if options.vectors is None else labels)]
    try:
        table = read_manifest(path, keys, labels)
    except NoHeaderError as error:
        raise WorkbenchError(f"{error}; add one, or name the column of paths with --path-column") from error
    return replace(table_layout(table, path.parent, options, range(1, len(table.lines) + 1)), files=[path])
