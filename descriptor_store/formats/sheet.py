"""The `csv` format: a row for each descriptor, with optional `variant`, `weight` and `offset` columns."""

import tempfile
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from unicodedata import normalize

from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.tables import Table, parse_number, read_table, unguard, write_table
from descriptor_store.common.text import fold, near_matches
from descriptor_store.pack import Descriptor, Pack, PackClass, Variant

COLUMNS = ("class", "variant", "descriptor", "weight", "offset")
_NO_DESCRIPTOR = [(None, None)]


@dataclass
class _VariantRows:
    descriptors: list[Descriptor] = field(default_factory=list)
    offset: float | None = None

    def add(self, text: str, weight: str, offset: str) -> None:
        if text:
            self.descriptors.append(Descriptor(text, parse_number(weight or "1", "weight")))
        elif weight and parse_number(weight, "weight") != 1:  # Such as a row of totals.
            raise WorkbenchError(f"the weight {weight} has no descriptor")
        if offset:
            value = parse_number(offset, "offset")
            if self.offset not in (None, value):
                raise WorkbenchError(f"the offset {offset} differs from this variant's {self.offset} above")
            self.offset = value


def read(path: Path) -> Pack:
    table = read_table(path, [["class"], ["descriptor"]], limits.DESCRIPTOR_FILE_BYTES)
    limits.check_limit(len(table.lines), limits.DESCRIPTORS, "descriptors")
    _check_spelling(table)
    classes: dict[str, dict[str | None, _VariantRows]] = {}
    spellings: dict[tuple[str, ...], tuple[str, int]] = {}

    def one_spelling(name: str, line: int, *scope: str) -> str:
        key = fold(normalize("NFKC", name)).rstrip(".")
        first, first_line = spellings.setdefault((*scope, key), (name, line))
        if normalize("NFC", first) != normalize("NFC", name):
            raise WorkbenchError(f"{name!r} is spelt {first!r} on line {first_line}; use one spelling")
        return first

    for line, *cells in zip(table.lines, *map(table.optional_column, COLUMNS)):
        name, variant, text, weight, offset = map(unguard, cells)
        with located(f"line {line}"):
            if not name:
                raise WorkbenchError("the class is blank; every row needs one")
            if name.startswith(("=======", "|||||||")):  # `read_text` refuses the outer two.
                raise WorkbenchError("this is one of git's conflict markers; resolve the conflict first")
            name = one_spelling(name, line)
            is_default = fold(variant) in ("", fold(name))
            if not is_default:
                variant = one_spelling(variant, line, name)
            variants = classes.setdefault(name, {None: _VariantRows()})
            variants.setdefault(None if is_default else variant, _VariantRows()).add(text, weight, offset)
    return Pack(tuple(_pack_class(name, variants) for name, variants in classes.items()))


def holds_only_a_pack(path: Path) -> bool:
    """Whether the sheet has no title and no column of notes."""
    table = read_table(path, [["class"], ["descriptor"]], limits.DESCRIPTOR_FILE_BYTES)
    return table.lines[0] <= 2 and all(fold(header) in COLUMNS for header in table.header)


def _check_spelling(table: Table) -> None:
    """Other columns are notes, but a misspelt `weight` would change predictions unseen."""
    others = [header for header in table.header if fold(header) not in COLUMNS]
    for column in COLUMNS:
        lookalikes = [h for h in near_matches(column, others) if abs(len(h) - len(column)) <= 5]
        if lookalikes and table.find(column) is None:
            raise WorkbenchError(f"is the column {lookalikes[0]!r} meant as {column!r}? Rename it either way")


def _pack_class(name: str, variants: dict[str | None, _VariantRows]) -> PackClass:
    with located(f"class {name!r}"):
        return PackClass(
            name,
            tuple(Variant(v, tuple(rows.descriptors), rows.offset or 0.0) for v, rows in variants.items()),
        )


def write(pack: Pack) -> bytes:
    """The sheet, if it reads back as the same classes. The reader trims cells and folds some names."""
    rows = _rows(pack)
    is_used = [True, True, True, any(row[3] not in (None, 1) for row in rows), any(row[4] for row in rows)]
    data = write_table([cell for cell, used in zip(row, is_used) if used] for row in [COLUMNS, *rows])
    with located("a CSV file cannot hold this pack as it is (the `pack` format can)"):
        for row, read_back in zip_longest(rows, _rows(_read_bytes(data))):
            if row != read_back:
                name, variant, text, *_ = row or read_back
                raise WorkbenchError(
                    f"{text or variant or name!r} in the class {name!r} would read back changed"
                )
    return data


def _rows(pack: Pack) -> list[tuple[str, str | None, str | None, float | None, float | None]]:
    return [
        (cls.name, variant.name, text, weight, variant.offset or None)
        for cls in pack.classes
        for variant in cls.variants
        for text, weight in [(d.text, d.weight) for d in variant.descriptors] or _NO_DESCRIPTOR
    ]


def _read_bytes(data: bytes) -> Pack:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "check.csv")
        path.write_bytes(data)
        return read(path)
