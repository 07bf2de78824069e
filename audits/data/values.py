"""What a column's cells mean as groups or numbers: unknowns, and the decimal mark."""

import math
import re
import unicodedata
from collections.abc import Collection

from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.tables import Table, parse_number
from descriptor_store.common.text import counted, fold, listing

_UNKNOWN = {
    *("n/a", "#n/a", "n.a.", "<na>", "nan", "null", r"\n", "#value!", "#div/0!", "?", "-", "--", "–", "—"),
    *("unknown", "undefined", "unspecified", "not known", "not specified", "not available"),
    *("not reported", "not recorded", "not stated", "don't know", "prefer not to say"),
}
# Among words, these could be a group.
_UNKNOWN_AMONG_NUMBERS = {"na", "none", "nil", "missing", "unk", "dk", "not applicable", "refused", "."}
# Surveys have several, such as 98 and 99 or -8 and -9; instruments write -99.9 or a full byte.
_UNKNOWN_CODE = re.compile(r"-[12789]|9|-?(9+[6-9]|77+|88+|99+\.9+)|255|65535")
_NUMBER = re.compile(r"[+−-]?[.,]?\d[\d.,' ]*(e[+-]?\d+)?")
_AMBIGUOUS = re.compile(r"[+−-]?[1-9]\d{0,2}[.,]\d{3}")
_PLACES = re.compile(r"countr|nation|region|continent|iso|geo")


def value_key(cell: str) -> str:
    """The cell without what makes no difference: case, spacing, and the `.0` of a whole number."""
    return re.sub(r"^([+-]?\d+)[.,](00?|0{4,})$", r"\1", fold(cell))


def without_unknowns(table: Table, name: str, meant: Collection[str]) -> tuple[Table, list[str]]:
    """The table with a column's words for "unknown" made blank, and a note of them.

    `meant` holds the `COLUMN:VALUE` keys that the user wrote with `--map`, which are left alone.
    """
    cells = table.column(name)
    keys = {value: value_key(value) for value in set(cells)}
    words = _UNKNOWN | _UNKNOWN_AMONG_NUMBERS
    others = {value: key for value, key in keys.items() if key and key not in words}
    if others and all(map(_NUMBER.fullmatch, others.values())):
        for value in _lone_codes(others):
            if meant_key(name, value) not in meant:
                raise WorkbenchError(
                    f"line {table.lines[cells.index(value)]}: is the {name} {value} a code for unknown? "
                    f"If so, add --map '{name}:{value}='; if it is a number, --map '{name}:{value}={value}'"
                )
    elif others and all(re.match(r"[<>]?\d", key) for key in others.values() if key != "-1"):
        words = words | {"-1"}  # Bands such as 20-29 and 70+.
    else:
        words = _UNKNOWN - {"-"} if "+" in keys else _UNKNOWN | {"-1"}
        # NA is also Namibia and North America.
        if not (
            _PLACES.search(fold(name))
            or any(re.fullmatch("[A-Za-z]{2}", v) for v in others if fold(v) != "no")
        ):
            words = words | {"na"}
    unknown = {value for value, key in keys.items() if key in words and meant_key(name, value) not in meant}
    if not unknown:
        return table, []
    images, first = counted(sum(cell in unknown for cell in cells), "image"), min(unknown)
    note = (
        f"In {name!r}, {listing([*map(repr, sorted(unknown))])} means unknown, so no group ({images}); "
        f"--map '{name}:{first}={first}' keeps it."
    )
    return table.converted(name, lambda cell: "" if cell in unknown else cell), [note]


def meant_key(column: str, value: str) -> str:
    return f"{fold(column)}:{value_key(value)}"


def literal_values(table: Table) -> frozenset[str]:
    """The keys of the words `NA` in a typed table, which has another way to say that a value is missing."""
    return frozenset(
        meant_key(name, "NA")
        for name, cells in zip(table.header, table.columns)
        if "NA" in cells and not all(map(_NUMBER.fullmatch, set(cells) - {"NA", ""}))
    )


def _lone_codes(keys: dict[str, str]) -> list[str]:
    """The values such as -1 or 999 that lie apart from the column's other numbers."""
    codes = {value: float(key) for value, key in keys.items() if _UNKNOWN_CODE.fullmatch(key)}
    rest = {key for value, key in keys.items() if value not in codes}
    if not codes or not rest or {*keys.values()} == {"-1", "1"}:  # No and yes.
        return []
    is_signed = {"-2", "-1", "0"} <= {*keys.values()} or any(key[0] in "-−" for key in rest)
    # 99 is a code beside 1 to 20, but not beside 85.
    wholes = (re.sub(r"[.,](\d{1,2}|\d{4,})$|\D", "", key) for key in rest)
    largest = max(float(whole or 0) for whole in wholes)
    return sorted(
        v for v, code in codes.items() if abs(code) > 4 * max(largest, 1) or (code < 0 and not is_signed)
    )


def column_numbers(table: Table, name: str, decimal: str | None) -> list[float | None]:
    """A column's numbers, with None for a blank. Its cells show the decimal mark unless it is given."""
    mark = decimal or _decimal_mark(set(table.column(name)))
    return table.per_cell(name, lambda cell: number(cell, name, mark) if cell else None)


def number(cell: str, what: str, decimal: str | None) -> float:
    if decimal is None and _AMBIGUOUS.fullmatch(unicodedata.normalize("NFKC", cell)):
        readings = f"{cell.replace(',', '.').rstrip('0').rstrip('.')} or {re.sub('[.,]', '', cell)}"
        raise WorkbenchError(
            f"the {what} {cell!r} could mean {readings}; name the decimal mark: --decimal point or comma"
        )
    value = parse_number(cell, what, decimal)
    if not math.isfinite(value):
        raise WorkbenchError(f"the {what} {cell!r} is not a number; leave the cell blank if it is unknown")
    return value


def _decimal_mark(cells: set[str]) -> str | None:
    """The one mark that the numbers show to be decimal. Three digits after it show nothing."""
    marks = set()
    for cell in cells:
        if match := re.search(r"([.,])(?:\d{1,2}|\d{4,})$|^[+-]?(?:0|\d{4,})([.,])\d+$", cell):
            marks.add(match[1] or match[2])
        elif match := re.search(r"([.,])\d{3}\1", cell):
            marks.add("," if match[1] == "." else ".")
    return marks.pop() if len(marks) == 1 else None
