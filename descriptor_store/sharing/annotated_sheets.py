"""What a sheet holds beside its pack: a title, columns of notes and a layout. A merge keeps them."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.files import named_encoding, read_text
from descriptor_store.common.tables import (
    SEPARATORS,
    WORKBOOK_SUFFIXES,
    guard,
    parse_number,
    read_table,
    unguard,
)
from descriptor_store.common.text import fold
from descriptor_store.formats import sheet
from descriptor_store.history.merge import Clash, Conflict, merged_value
from descriptor_store.pack import Pack
from descriptor_store.pairing import pair_classes, pair_descriptors, pair_variants

# A column is its folded header, and how many columns to its left have that header too.
_Column = tuple[str, int]
_Cells = dict[_Column, str]
_CLASS, _VARIANT, _DESCRIPTOR, _WEIGHT, _OFFSET = _PACK_COLUMNS = [(name, 0) for name in sheet.COLUMNS]


class _Place(NamedTuple):
    """A row's positions in a pack. The rows of a variant that have no descriptor count down from -1."""

    cls: int
    variant: int
    descriptor: int


class AnnotatedSheet:
    """A sheet's pack, with the cells of every row as they are written."""

    def __init__(self, path: Path, content: bytes) -> None:
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            raise WorkbenchError("a workbook cannot be merged; save it as CSV")
        self.pack = sheet.read(path)
        table = read_table(path, [["class"], ["descriptor"]], limits.DESCRIPTOR_FILE_BYTES)
        folded = [*map(fold, table.header)]
        self.columns = {(name, folded[:at].count(name)): table.header[at] for at, name in enumerate(folded)}
        self.rows = dict(self._placed([dict(zip(self.columns, row)) for row in zip(*table.columns)]))

        lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)", read_text(path, limits.DESCRIPTOR_FILE_BYTES))
        above = lines[: table.lines[0] - 1] if table.lines else []
        at = max((at for at, line in enumerate(above) if "descriptor" in fold(line)), default=0)
        self.title = "".join(lines[:at]).replace("\r\n", "\n")
        self.separator = max(SEPARATORS, key="".join(lines[at : at + 1]).count)
        self.newline = "\r\n" if b"\r" in content else "\n"
        has_mark = content.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        self.encoding = "utf-8-sig" if has_mark else named_encoding() or "utf-8"

    @property
    def has_notes(self) -> bool:
        return bool(self.title.strip()) or any(map(_notes, self.rows.values()))

    def _placed(self, rows: list[_Cells]) -> Iterator[tuple[_Place, _Cells]]:
        classes = {normalize("NFC", name): index for index, name in enumerate(self.pack.class_names)}
        seen: Counter[object] = Counter()
        for cells in rows:
            name, variant, text = (normalize("NFC", unguard(cells.get(c, ""))) for c in _PACK_COLUMNS[:3])
            names = [normalize("NFC", each) for each in self.pack.classes[classes[name]].variant_names]
            home = classes[name], 0 if fold(variant) in ("", fold(name)) else names.index(variant)
            seen[home, bool(text)] += 1
            count = seen[home, bool(text)]
            yield _Place(*home, count - 1 if text else -count), cells


def merged_sheet(
    pack: Pack, base: AnnotatedSheet | None, ours: AnnotatedSheet, theirs: AnnotatedSheet | None
) -> bytes:
    """The merged pack in the layout of `ours`, with both sides' notes; or a `Conflict` between the notes."""
    clashes: list[Clash] = []
    title = merged_value(clashes, "the title", *(side.title if side else "" for side in (base, ours, theirs)))
    was, our, their = (_rows_in(pack, side) for side in (base, ours, theirs))
    for side, kept, who in ((ours, our, "yours"), (theirs, their, "theirs")):
        clashes += _orphaned_notes(side, kept, base, who) if side else []
    notes: dict[_Place, _Cells] = {}
    for place in sorted({*our, *their}):
        sides = [_notes(rows.get(place, {})) for rows in (was, our, their)]
        row = _label(our.get(place) or their[place])
        notes[place] = {
            column: merged_value(
                clashes, f"{row}: its {column[0]!r}", *(side.get(column, "") for side in sides)
            )
            for column in sides[1] | sides[2]
        }
    if clashes:
        raise Conflict(clashes, "theirs")

    rows = [*_rows(pack, notes, our, their)]
    used = {column for row in rows for column, cell in row.items() if cell}
    offered = (theirs.columns if theirs else {}) | {column: column[0] for column in _PACK_COLUMNS}
    dropped = base.columns.keys() - theirs.columns.keys() - used if base and theirs else set()
    columns = {column: header for column, header in ours.columns.items() if column not in dropped}
    columns |= {column: header for column, header in offered.items() if column in used - columns.keys()}
    text = io.StringIO()
    text.write(title.replace("\n", ours.newline))
    writer = csv.writer(text, delimiter=ours.separator, lineterminator=ours.newline)
    writer.writerows([columns.values(), *([row.get(column, "") for column in columns] for row in rows)])
    try:
        return text.getvalue().encode(ours.encoding)
    except UnicodeEncodeError as error:
        raise WorkbenchError(f"{ours.encoding} cannot hold their text; save both sheets as UTF-8") from error


def _rows(
    pack: Pack, notes: dict[_Place, _Cells], our: dict[_Place, _Cells], their: dict[_Place, _Cells]
) -> Iterator[_Cells]:
    """The pack's rows. A cell that a side wrote, and that still says the same, stays as it was written."""
    blanks: dict[tuple[int, int], list[int]] = {}
    for place in sorted(notes, reverse=True):
        if place.descriptor < 0 and any(notes[place].values()):
            blanks.setdefault(place[:2], []).append(place.descriptor)
    for c, cls in enumerate(pack.classes):
        for v, variant in enumerate(cls.variants):
            positions = [*blanks.get((c, v), ()), *range(len(variant.descriptors))] or [-1]
            for position in positions:
                place = _Place(c, v, position)
                written = our.get(place) or their.get(place, {})
                descriptor = variant.descriptors[position] if position >= 0 else None
                cells = {
                    _CLASS: guard(cls.name),
                    _VARIANT: guard(variant.name or ""),
                    _DESCRIPTOR: guard(descriptor.text) if descriptor else "",
                    _WEIGHT: _number(descriptor.weight if descriptor else 1, 1, written.get(_WEIGHT, "")),
                    _OFFSET: _number(variant.offset, 0, written.get(_OFFSET, "")),
                }
                yield cells | notes.get(place, {})


def _number(value: float, default: float, written: str) -> str:
    if written and parse_number(unguard(written), "number") == value:
        return written
    return "" if value == default else repr(value)


def _pairs(before: Pack, after: Pack, places: dict[_Place, _Cells]) -> Iterator[tuple[_Place, _Place]]:
    """The rows of `before` that `after` still has, each with its place there."""
    moves = {}
    for c, old_c in pair_classes(before.classes, after.classes).items():
        old_variants, variants = before.classes[old_c].variants, after.classes[c].variants
        for v, old_v in pair_variants(old_variants, variants).items():
            pairs = pair_descriptors(old_variants[old_v].descriptors, variants[v].descriptors)
            moves[old_c, old_v] = (c, v), {old: new for new, old in pairs.items()}
    for place in places:
        if place[:2] in moves:
            home, positions = moves[place[:2]]
            if place.descriptor < 0 or place.descriptor in positions:
                yield place, _Place(*home, positions.get(place.descriptor, place.descriptor))


def _rows_in(pack: Pack, side: AnnotatedSheet | None) -> dict[_Place, _Cells]:
    return {new: side.rows[old] for old, new in _pairs(side.pack, pack, side.rows)} if side else {}


def _orphaned_notes(
    side: AnnotatedSheet, kept: dict[_Place, _Cells], base: AnnotatedSheet | None, who: str
) -> Iterator[Clash]:
    """A clash for each note that this side wrote on a row which the other side removed."""
    survivors, earlier = {id(cells) for cells in kept.values()}, _rows_in(side.pack, base)
    for place, cells in side.rows.items():
        was = _notes(earlier.get(place, {}))
        for column, note in _notes(cells).items():
            if id(cells) not in survivors and note != was.get(column):
                sides = {"yours": "removed", "theirs": "removed"} | {who: repr(note)}
                yield Clash(f"{_label(cells)}: its {column[0]!r}", repr(was.get(column, "")), **sides)


def _notes(cells: _Cells) -> _Cells:
    return {column: cell for column, cell in cells.items() if cell and column not in _PACK_COLUMNS}


def _label(cells: _Cells) -> str:
    return ", ".join(f"{column[0]} {cells[column]!r}" for column in _PACK_COLUMNS[:3] if cells.get(column))
