"""What is wrong with a data set, found before any long run and without a model."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from audits.arrays import Indices, Mask, UInt64Array
from audits.cache import ShardTable, entry_folder
from audits.data import Dataset
from audits.data.groups import column_groups, groupings
from audits.data.labels import (
    Classes,
    UnknownLabel,
    check_can_be_wrong,
    classes_in,
    label_column,
    label_items,
    unknown_labels,
)
from audits.embedding.brought import vector_digests, vector_hashes
from audits.images.copies import digest_words, link_copies
from audits.images.decode import fit
from audits.images.facts import picture_facts
from audits.images.phash import HASHER, phashes_of
from audits.images.sources import identify, readable_mask
from audits.models.preprocessing import Preprocessing
from audits.statistics.grouping import NO_GROUP, Grouping
from audits.statistics.paired import wilson
from descriptor_store.common.errors import located
from descriptor_store.common.progress import Progress, silent
from descriptor_store.common.results import Result
from descriptor_store.common.text import fold
from descriptor_store.pack import Pack

# With fewer images, an accuracy of 50% is not known to within 17 points.
THIN = 30
_SKETCH = Preprocessing(64, 64, interpolation="bilinear")
# Without embeddings to confirm a likeness, 8 by 8 thumbnails must agree within this many levels of 255.
_SAME_SKETCH = 2.0
_RECORD = np.dtype([("phash", np.uint64), ("sketch", np.uint8, 8 * 8 * 3)])


@dataclass(frozen=True)
class Copies:
    """Rows that show one picture. `exact` says that their files are the same byte for byte."""

    paths: list[str]
    labels: list[str]
    conflicting: bool
    exact: bool


@dataclass(frozen=True)
class ThinRow:
    """A group or class with too few images. `margin` is half the interval of an accuracy of 50%."""

    by: str
    name: str
    n: int
    margin: float


@dataclass(frozen=True)
class Checked(Result):
    images: int
    labels: int
    unreadable: list[dict[str, str]]
    duplicates: list[Copies]
    unknown_labels: list[UnknownLabel]
    classes_without_images: list[str]
    thin: list[ThinRow]
    notes: list[str]

    @property
    def has_errors(self) -> bool:
        """Whether an audit would fail or be wrong. Thin groups and harmless copies only limit it."""
        has_conflicts = any(copies.conflicting for copies in self.duplicates)
        return bool(self.unreadable or self.unknown_labels or has_conflicts or not self.labels)


def check_data(
    data: Dataset, pack: Pack | None, by: Sequence[str] = (), progress: Progress = silent
) -> Checked:
    classes = Classes(pack) if pack else None
    groups = groupings(data, by)
    with located(data.origin):
        column = label_column(data, classes)
        cells = data.table.column(column) if column else []
        labels = _first_labels(data, column) if column else None
        unknown, seen = unknown_labels(data, column, classes) if column else ([], set())
        if classes and cells:
            check_can_be_wrong([classes_in(cell, classes) for cell in set(cells)], classes)
    failures, files, pictures = _inspect(data, progress)
    readable = readable_mask(len(data), failures)
    notes = [*data.notes, *(note for grouping in groups for note in grouping.notes)]
    if column is None:
        notes.append(
            "There is no label column, so this data can be searched and classified but not audited. "
            "--label names one."
        )
    elif pack is None:
        notes.append("Give a pack with --pack to check the labels against its classes.")
    if not readable.any() and isinstance(data.sources[0], str):
        notes.append(
            f"No image could be read; the first was sought at {data.sources[0]}. "
            "--image-root names the folder that holds them."
        )
    return Checked(
        images=len(data),
        labels=labels.blank if labels else 0,
        unreadable=[{"path": data.paths[row], "reason": why} for row, why in sorted(failures.items())],
        duplicates=_duplicates(data, cells, files, pictures),
        unknown_labels=unknown,
        classes_without_images=[name for i, name in enumerate(classes.names) if i not in seen]
        if classes
        else [],
        thin=[row for grouping in [*groups, labels] if grouping for row in _thin(grouping, readable)],
        notes=notes,
    )


def _first_labels(data: Dataset, column: str) -> Grouping:
    table = data.table.converted(column, lambda cell: "".join(label_items(cell)[:1]))
    return column_groups(replace(data, table=table), column)


def _inspect(data: Dataset, progress: Progress) -> tuple[dict[int, str], UInt64Array, Indices]:
    """Decode what has not been decoded before. Gives the failures, and numbers for each file and picture."""
    digests, failures = identify(data.sources, progress)
    table = ShardTable(entry_folder("files", "sketches", HASHER), _RECORD)
    with_file = np.flatnonzero(readable_mask(len(data), failures))
    records, undecodable = picture_facts(table, data.sources, digests, with_file, _sketch, progress)
    if data.vectors is not None:  # A row that has only a vector is known by it, as in an audit.
        fileless = [row for row in failures if data.vectors[row].any()]
        digests[fileless] = vector_digests(data.vectors[fileless])
        records["phash"][fileless] = vector_hashes(data.vectors[fileless])
        for row in fileless:
            del failures[row]
    failures |= undecodable

    def confirm(left: Indices, right: Indices) -> Mask:
        difference = records["sketch"][left].astype(np.int16) - records["sketch"][right]
        return np.asarray(np.abs(difference).mean(axis=1) <= _SAME_SKETCH)

    readable = readable_mask(len(data), failures)
    return failures, digest_words(digests), link_copies(digests, records["phash"], readable, confirm)


def _sketch(picture: Image.Image) -> tuple[object, object]:
    """A picture's `_RECORD`."""
    thumbnail = fit(picture, _SKETCH).reshape(8, 8, 8, 8, 3).mean(axis=(1, 3))
    return phashes_of(picture).centre, thumbnail.round().ravel()


def _duplicates(data: Dataset, cells: list[str], files: UInt64Array, pictures: Indices) -> list[Copies]:
    members = defaultdict(list)
    for row in np.flatnonzero(np.bincount(pictures)[pictures] > 1).tolist():
        members[pictures[row]].append(row)
    found = []
    for rows in members.values():
        names = [cells[row] for row in rows] if cells else []
        meanings = {frozenset(map(fold, label_items(name))) for name in names}
        found.append(
            Copies([data.paths[row] for row in rows], names, len(meanings) > 1, len({*files[rows]}) == 1)
        )
    return sorted(found, key=lambda copies: not copies.conflicting)


def _thin(grouping: Grouping, readable: Mask) -> list[ThinRow]:
    listed, sizes = Counter(grouping.codes.tolist()), Counter(grouping.codes[readable].tolist())
    return [
        ThinRow(grouping.title, grouping.names[code] or NO_GROUP, n, float(wilson(n / 2, n)[1]) - 0.5)
        for n, code in sorted((sizes[code], code) for code in listed)
        if n < THIN
    ]
