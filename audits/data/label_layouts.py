"""Bringing each way to write labels to one: a row for each image, with a label or a list of them."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import lru_cache, partial

from audits.data.labels import label_cell, label_items
from audits.images.sources import Source
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.tables import Table
from descriptor_store.common.text import counted, fold, listing

LABEL_COLUMNS = (
    *("labels", "class", "class_name", "category", "object", "y", "imagenet_synonyms", "topics", "choice"),
)
_YES, _NO = {"1", "true", "yes", "x"}, {"0", "-1", "false", "no", ""}
_MOST_SPELLINGS = 10
_BITS, _GAPS = {"1", "0", "-1", "true", "false"}, {'""', "nan", "none", "null"}
# What stands between the brackets, quotes and separators with which Python, NumPy and torch print a vector.
_PLACE = re.compile(r"""[^\s,;\[\]()"']+|"{2}""")
# Beside a row's label, such a column says whether the image has it, as Open Images' `Confidence` does.
_PRESENCE = re.compile(r"confidence|value|answer|(is )?(present|positive)|presence")


def find_labels(table: Table, chosen: str | None) -> tuple[Table, list[str], list[str]]:
    """The table, the columns that may hold its labels, and notes. A column for each class becomes `label`."""
    if found := table.find(chosen or "label"):
        return table, [found], []
    if chosen:
        columns = [name.strip() for name in chosen.split(",")]
    elif named := [found for name in LABEL_COLUMNS if (found := table.find(name))]:
        return table, named, []
    else:
        columns = [name for name, cells in zip(table.header, table.columns) if name and _is_flags(cells)]
        if sum(len(set(table.column(name))) > 1 for name in columns) < 2:
            return table, [], []
    flags = [table.per_cell(name, partial(_is_set, name)) for name in columns]
    labels = [label_cell([name for name, is_set in zip(columns, row) if is_set]) for row in zip(*flags)]
    note = f"Each of the columns {listing([*map(repr, columns)])} is read as a label."
    return table.with_column("label", labels), ["label"], [note]


def _is_flags(cells: list[str]) -> bool:
    """Whether most cells are 1 or 0, and none is another whole number. A stray cell is then an error."""
    if len(counts := Counter(cells)) > _MOST_SPELLINGS:
        return False
    others = {cell: count for cell, count in counts.items() if _flag_key(cell) not in _YES | _NO}
    return 2 * sum(others.values()) < sum(map(bool, cells)) and not any(
        map(str.isdecimal, map(_flag_key, others))
    )


def _is_set(column: str, cell: str) -> bool:
    if _flag_key(cell) not in _YES | _NO:
        raise WorkbenchError(
            f"{column!r} is read as a class, but holds {cell!r}; write 1 or 0, or give --label"
        )
    return _flag_key(cell) in _YES


@lru_cache(maxsize=256)
def _flag_key(cell: str) -> str:
    return re.sub(r"^\+|(?<=\d)([.,]0*)?(e\+?0+)?$", "", fold(cell))


def _vector(cell: str) -> list[str]:
    """The cell's values if it has one for each class, as `[0, 1, 0]` and `[0, 5, 0]` do; else nothing."""
    places = [*map(_flag_key, _PLACE.findall(cell.removeprefix("tensor").removeprefix("array")))]
    if len(places) < 2 or re.fullmatch(r"\d,\d", cell):  # A bare `1,0` may be the number 1.
        return []
    are_counts = all(map(str.isdecimal, places)) and places.count("0") > 1
    return places if are_counts or {*places} <= _BITS | _GAPS else []


def without_vectors(table: Table, column: str, numbers: list[str]) -> Table:
    """The table with one-hot labels such as `[0, 1, 0]` as the classes' `numbers`, else as positions."""
    counts = {cell: count for cell, count in Counter(table.column(column)).items() if label_items(cell)}
    vectors = {cell: places for cell in counts if (places := _vector(cell))}
    lengths = Counter[int]()
    for cell, places in vectors.items():
        lengths[len(places)] += counts[cell]
    # Lists of class numbers may hold a few that look one-hot, but they differ in length.
    if not vectors or (len(vectors) < len(counts) and 2 * max(lengths.values()) <= sum(counts.values())):
        return table
    numbers = numbers or [*map(str, range(next(iter(lengths))))]

    def ones(cell: str) -> str:
        if cell not in counts:
            return ""
        flags = [place for place in vectors.get(cell, ()) if place not in _GAPS]
        if not flags or not {*flags} <= _BITS:
            raise WorkbenchError(
                f"the label {cell} is not one-hot; write 1 or 0 for each class, or give every label by name"
            )
        if len(flags) != len(numbers):
            raise WorkbenchError(
                f"the one-hot label {cell} has {len(flags)} values for {len(numbers)} classes"
            )
        return label_cell([number for number, flag in zip(numbers, flags) if flag in _YES])

    return table.converted(column, ones)


def _refuse_absent_labels(table: Table, label_columns: list[str]) -> None:
    """Refuse rows that say what an image is not: merged, they would be right answers."""
    for name, cells in zip(table.header, table.columns):
        if label_columns and name not in label_columns and _PRESENCE.fullmatch(fold(name)):
            denied = [row for row, cell in enumerate(cells) if cell and _flag_key(cell) in _NO]
            if denied and _is_flags(cells):
                raise WorkbenchError(
                    f"line {table.lines[denied[0]]}: its {name} is {cells[denied[0]]}, so the image does not "
                    f"have that label; leave such rows out with --where '{name}!={cells[denied[0]]}'"
                )


def one_row_each(
    table: Table, sources: list[Source], path_column: str, label_columns: list[str]
) -> tuple[Table, list[Source], list[str]]:
    """Merge the rows of each image, where a table has one for each label or box. Mere repeats stay."""
    if len(set(sources)) == len(sources) or len(set(sources)) == len(set(zip(*table.columns))):
        return table, sources, []
    _refuse_absent_labels(table, label_columns)
    rows_of = defaultdict(list)
    for row, source in enumerate(sources):
        rows_of[source].append(row)

    def merged(name: str, cells: list[str], rows: list[int]) -> str:
        if name == path_column:
            return cells[rows[0]]
        values = dict.fromkeys(cells[row] for row in rows if cells[row])
        if name in label_columns and len(values) > 1:
            return label_cell([*dict.fromkeys(item for value in values for item in label_items(value))])
        return label_cell(sorted(values))

    columns = [
        [merged(name, cells, rows) for rows in rows_of.values()]
        for name, cells in zip(table.header, table.columns)
    ]
    lines = [table.lines[rows[0]] for rows in rows_of.values()]
    note = (
        f"{len(sources):,} rows name {counted(len(rows_of), 'image')}. "
        "Each image counts once, and any label of its rows is right."
    )
    return replace(table, columns=columns, lines=lines), [*rows_of], [note]
