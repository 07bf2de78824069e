"""The sheet on which people label flips. Nothing in it tells which pack said what."""

import csv
import hashlib
import io
import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from audits.compare.flips import Changes
from audits.data.dataset import factorize
from audits.data.labels import Classes, Labels, classes_in, label_items
from audits.data.manifests import read_manifest
from audits.data.paths import PATH_COLUMNS
from audits.options import DataOptions
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.files import read_bytes, text_encoding
from descriptor_store.common.local_paths import expanded
from descriptor_store.common.outputs import Output
from descriptor_store.common.tables import Table, unguard, write_table
from descriptor_store.common.text import counted, fold, listing, near_matches, printable

HEADER = ["path", "label", "candidate_1", "candidate_2", "flip"]
# `flip` holds hashes of the two packs and of the image, after a letter, so that no spreadsheet sees a number.
_CODE = re.compile(r"f-([0-9a-f]{8})-([0-9a-f]{12})")
_NO_CLASS = {"none", "neither", "other", "no class"}
_MOST_IN_FREE_WORDS, _FEW_FLIPS = 0.25, 5
_UNDECIDED = re.compile(
    r"|unsure|not sure|unclear|unknown|maybe|idk|(do not|don ?t) know|(can ?not|can ?t) (tell|say)"
    r"|skip|skipped|to ?do|tbd|pending|n ?a|nan|null"
)
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[?!]")
_AN_ANSWER_BY_PLACE = re.compile(r"(candidate )?(\d+( 0)?|[a-z])|first|second|left|right|yes|no|true|false")


@dataclass(frozen=True)
class Filled:
    """What a sheet says of each flip, by the data set's row: its label as written, and its line."""

    path: Path
    labels: dict[int, str]
    lines: dict[int, int]
    notes: list[str]


def split_join(reading: DataOptions | None, labels: str | Path | None) -> tuple[DataOptions, Path | None]:
    """The options for the data, and the sheet. A sheet that `--join` names is no part of the data."""
    reading = reading or DataOptions()
    if labels is None and reading.join:
        with text_encoding(reading.encoding), located(joined := expanded(reading.join)):
            table = read_manifest(
                joined, (*PATH_COLUMNS, "flip", "key", "__key__", reading.path_column or "path")
            )
            is_bare = len(table.header) == 2 and table.find("path") and table.find("label")
            if is_bare or table.find(*HEADER[2:]):
                return replace(reading, join=None), joined
    return reading, None if labels is None else expanded(labels)


def sheet_output(path: str | Path) -> Output:
    """Where to write a sheet. Labels are people's work, so not even `force` replaces any."""
    path = expanded(path)
    if path.suffix.lower() not in (".csv", ""):
        raise WorkbenchError(f"{path}: the sheet is CSV; end its name in .csv")
    with located(path):
        old = read_bytes(path, limits.TABLE_FILE_BYTES) if os.path.isfile(path) else b""
        text = old.replace(b"\0", b"").decode("ascii", "ignore").lower()
        if (_CODE.search(text) or HEADER[2] in text) and not _is_untouched(old):
            raise WorkbenchError(
                "this sheet holds labels or other edits, and is never replaced; choose another name"
            )
    return Output(path, "sheet of flips", _is_untouched)


def _is_untouched(content: bytes) -> bool:
    try:
        header, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig", "replace")))
    except csv.Error:
        return False
    return header == HEADER and all(len(row) == len(HEADER) and not row[1] for row in rows if row)


def render_sheet(changes: Changes, filled: Filled | None = None) -> bytes:
    """A row for each flip. The images' hashes order rows and candidates, so swapped packs give the same."""
    paths, names, packs = changes.collection.data.paths, changes.classes.names, _packs_code(changes)
    rows = {}
    for row in np.flatnonzero(changes.flipped).tolist():
        image = _image_code(changes, row)
        candidates = [names[changes.before[row]], names[changes.after[row]]]
        candidates.sort(key=lambda name: hashlib.sha256(f"{image}{name}".encode()).digest())
        label = filled.labels.get(row, "") if filled else ""
        rows[image, paths[row]] = [printable(paths[row]), label, *candidates, f"f-{packs}-{image}"]
    return write_table([HEADER, *(rows[key] for key in sorted(rows))])


def read_sheet(path: Path, encoding: str | None) -> Table:
    """The sheet's cells. This needs no images, so that a mistake shows before the wait for them."""
    with text_encoding(encoding), located(path):
        table = read_manifest(path, ("path", "flip"), likely=HEADER[1:])
        table.column("label")
        return table


def match_sheet(changes: Changes, path: Path, table: Table) -> Filled:
    """Find each line's image by its hash, which survives a spreadsheet and a move, or else by its path."""
    by_path: dict[str, list[int]] = defaultdict(list)
    by_image: dict[str, list[int]] = defaultdict(list)
    for row in np.flatnonzero(changes.readable).tolist():
        by_path[changes.collection.data.paths[row].replace("\\", "/")].append(row)
        by_image[_image_code(changes, row)].append(row)
    packs = _packs_code(changes)

    def rows_of(name: str, code: str) -> list[int]:
        named = by_path.get(unguard(name).replace("\\", "/"), [])
        if not code:
            return named
        if not (parts := _CODE.fullmatch(code.lower())):
            raise WorkbenchError(f"{code!r} is no code of a flip; are the columns shifted?")
        if parts[1] != packs:
            raise WorkbenchError(
                "the sheet was made for other packs or models. To use its labels all the same, "
                "delete its column 'flip'"
            )
        if named and _image_code(changes, named[0]) != parts[2]:
            raise WorkbenchError(
                f"{name!r} is not the image that this row was written for: the sheet was made for other "
                "data, the image has changed, or a column was sorted alone"
            )
        return named or by_image.get(parts[2], [])

    labels: dict[int, str] = {}
    lines: dict[int, int] = {}
    strangers = unused = 0
    cells = (table.optional_column(column) for column in ("path", "flip", "label"))
    with located(path):
        for line, name, code, cell in zip(table.lines, *cells):
            with located(f"line {line}"):
                rows, label = rows_of(name, code), unguard(cell)
                is_given = _is_given(label, changes.classes)
                strangers += not rows
                unused += bool(rows) and is_given and not changes.flipped[rows].any()
                for row in (row for row in rows if changes.flipped[row]):
                    if is_given and fold(labels.setdefault(row, label)) != fold(label):
                        raise WorkbenchError(
                            f"this image is {label!r} here and {labels[row]!r} in line {lines[row]}; keep one"
                        )
                    if is_given or row not in lines:
                        lines[row] = line
        if strangers and strangers == len(table.lines):
            raise WorkbenchError(
                f"none of its images is in {changes.collection.data.origin}; is it for other data?"
            )
    remarks = {
        "name no readable image of this data": strangers,
        "label an image that is no flip here": unused,
    }
    notes = [f"Rows of {path.name} that {what}, and are not used: {n:,}." for what, n in remarks.items() if n]
    return Filled(path, labels, lines, notes)


def labels_of(changes: Changes, filled: Filled) -> Labels:
    """The flips' labels, in the order of the data set. It refuses while any is missing or in doubt."""
    rows, classes = np.flatnonzero(changes.flipped).tolist(), changes.classes
    with located(filled.path):
        if missing := [row for row in rows if row not in filled.labels]:
            lines = sorted({filled.lines[row] for row in missing if row in filled.lines})
            where = (
                [f"Label {'lines' if lines[1:] else 'line'} {listing([*map(str, lines)], 10)}."]
                if lines
                else []
            )
            if absent := sum(row not in filled.lines for row in missing):
                where.append(
                    f"It has no row for {absent:,}: a new sheet from -o has them, and keeps these labels."
                )
            raise WorkbenchError(
                f"no conclusion, as {len(missing):,} of {counted(len(rows), 'flip')} "
                f"{'lack' if missing[1:] else 'lacks'} a label. {' '.join(where)}"
            )
        values, cells = factorize([filled.labels[row] for row in rows])
        accepted = [classes_in(value, classes) or [-1] for value in values]
        strange = [index for index, choices in enumerate(accepted) if choices == [-1]]
        for value, first in zip(values, np.unique(cells, return_index=True)[1].tolist()):
            if classes.find(value) is None:
                with located(f"line {filled.lines[rows[first]]}"):
                    for item in label_items(value):
                        _check_is_no_near_miss(item, classes)
        free = [index for index in strange if _words(values[index]) not in _NO_CLASS]
        if (count := int(np.isin(cells, free).sum())) > max(_FEW_FLIPS, _MOST_IN_FREE_WORDS * len(rows)):
            raise WorkbenchError(
                f"{count:,} of {len(rows):,} flips have a label that is no class, which may be another name "
                f"for one: {listing([repr(values[index]) for index in free])}. Write a class's name, or none"
            )
    notes = list(filled.notes)
    if strange:
        flips, words = int(np.isin(cells, strange).sum()), [repr(values[index]) for index in strange]
        notes.append(
            f"No class, so wrong under both packs: {counted(flips, 'flip')} labelled {listing(words, 20)}."
        )
    firsts = np.array([choices[0] for choices in accepted], np.int64)
    return Labels("label", firsts[cells], cells, accepted, notes)


def _is_given(label: str, classes: Classes) -> bool:
    if classes.find(label) is not None:
        return True
    return not any(
        _UNDECIDED.fullmatch(_words(item)) or _SPREADSHEET_ERROR.fullmatch(item)
        for item in label_items(label) or [label]
        if classes.find(item) is None
    )


def _check_is_no_near_miss(label: str, classes: Classes) -> None:
    """Refuse a label that was probably meant as a class, since it would hide a fixed or broken image."""
    words = _words(label)
    if words in _NO_CLASS or classes.find(label) is not None:
        return
    near = [name for name in classes.names if f" {_words(name)} " in f" {words} "]
    near = near or near_matches(label, classes.names)
    if near or _AN_ANSWER_BY_PLACE.fullmatch(words):
        hint = f" (did you mean {' or '.join(map(repr, near[:3]))}?)" if near else ""
        raise WorkbenchError(
            f"the label {label!r} is no class{hint}; write a class's name, "
            'a list such as ["cat", "dog"], or none'
        )


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", fold(text)))


def _packs_code(changes: Changes) -> str:
    """A hash of what decides the predictions, whichever pack came first."""
    sides = sorted(side.hashes for side in changes.sides)
    return hashlib.sha256(" ".join(sides).encode()).hexdigest()[:8]


def _image_code(changes: Changes, row: int) -> str:
    return changes.collection.images.digests[row, :6].tobytes().hex()
