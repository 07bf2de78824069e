"""Changing a table as the options ask: joins, renamed values, row filters and bins."""

import math
import operator
import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np

from audits.data.labels import label_cell, label_items
from audits.data.manifests import read_manifest
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.tables import Table, decimal_mark, parse_number
from descriptor_store.common.text import did_you_mean, fold

T = TypeVar("T")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def per_cell(table: Table, name: str, convert: Callable[[str], T]) -> list[T]:
    """The result of `convert` for each cell of a column, worked out once for each distinct value."""
    cells = table.column(name)
    results = {}
    for value in dict.fromkeys(cells):
        try:
            results[value] = convert(value)
        except WorkbenchError as error:
            raise WorkbenchError(f"line {table.lines[cells.index(value)]}: {error}") from error
    return [*map(results.__getitem__, cells)]


def converted(table: Table, name: str, convert: Callable[[str], str]) -> Table:
    """The table with one column's values converted."""
    old, new = table.column(name), per_cell(table, name, convert)
    return replace(table, columns=[new if column is old else column for column in table.columns])


def joined(table: Table, key_column: str, path: Path) -> tuple[Table, int]:
    """The table with another's columns, matched on the key or path; and how many rows found no match."""
    with located(path):
        other = read_manifest(path, ("key", "__key__", key_column))
        other_key = other.find("key", "__key__", key_column) or key_column
        image_key = "key" if other_key != other.find(key_column) and table.find("key") else key_column
        row_of: dict[str, int] = {}
        for row, key in enumerate(other.column(other_key)):
            if row_of.setdefault(key.replace("\\", "/"), row) != row:
                raise WorkbenchError(f"line {other.lines[row]}: the key {key!r} appears twice")
        rows = [row_of.get(key.replace("\\", "/")) for key in table.column(image_key)]
        if rows.count(None) == len(rows):
            raise WorkbenchError(
                f"no {other_key!r} matches an image's, such as {table.column(image_key)[0]!r}"
            )
    added = {
        name: ["" if row is None else column[row] for row in rows]
        for name, column in zip(other.header, other.columns)
        if name != other_key
    }
    # The joined table is the user's own word, so it replaces what the layout implied.
    kept = {n: c for n, c in zip(table.header, table.columns) if fold(n) not in map(fold, added)}
    return Table([*kept, *added], [*kept.values(), *added.values()], table.lines), rows.count(None)


def mapped(table: Table, rules: list[str]) -> Table:
    """Apply `COLUMN:OLD=NEW` rules, all at once, so that two values can trade names."""
    changes: dict[str, dict[str, str]] = {}
    for rule in rules:
        match = re.fullmatch(r"([^:]+):([^=]*)=(.*)", rule)
        if not match:
            raise WorkbenchError(f"--map {rule!r} should look like place:0=land")
        _check_present(table, match[1], match[2])
        changes.setdefault(fold(match[1]), {})[fold(match[2])] = match[3].strip()
    for name, change in changes.items():
        table = converted(table, name, partial(_renamed, change))
    return table


def _renamed(change: dict[str, str], cell: str) -> str:
    items = label_items(cell)
    if fold(cell) in change or not any(fold(item) in change for item in items):
        return change.get(fold(cell), cell)
    return label_cell([change.get(fold(item), item) for item in items])


def matching_rows(table: Table, condition: str) -> list[bool]:
    """Rows for which `COLUMN=A|B`, `COLUMN!=A` or a comparison such as `income<500` holds."""
    match = re.fullmatch(r"(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*)", condition)
    if not match:
        raise WorkbenchError(f"--where {condition!r} should look like split=test, split!=train or income<500")
    name, sign, wanted = match.groups()
    if sign in _COMPARISONS:
        bound, decimal = _number(wanted, "bound"), decimal_mark(table.column(name))

        def holds(value: str) -> bool:
            return bool(value) and _COMPARISONS[sign](_number(value, name, decimal), bound)
    else:
        for value in wanted.split("|"):
            _check_present(table, name, value)
        choices = {fold(value) for value in wanted.split("|")}

        def holds(value: str) -> bool:
            return choices.isdisjoint(map(fold, [value, *label_items(value)])) == (sign == "!=")

    return per_cell(table, name, holds)


def binned(table: Table, rule: str) -> tuple[Table, str, list[str]]:
    """Apply `COLUMN=EDGE,EDGE` or `COLUMN=q4` (quantiles). Returns the column's header and its bins too."""
    name, _, spec = rule.rpartition("=")
    if not name or not spec:
        raise WorkbenchError(f"--bins {rule!r} should look like income=200,700,2000 or income=q4")
    decimal = decimal_mark(table.column(name))
    if quantiles := re.fullmatch(r"[qQ]([2-9]|[1-9]\d)", spec):
        cells = per_cell(table, name, lambda value: _number(value, name, decimal) if value else None)
        numbers = [number for number in cells if number is not None] or [0.0]
        edges = np.quantile(numbers, np.linspace(0, 1, int(quantiles[1]) + 1)[1:-1], method="higher").tolist()
    else:
        edges = [_number(edge, "bin edge") for edge in spec.split(",")]
        if edges != sorted(edges):
            raise WorkbenchError(f"--bins {rule!r}: the edges must rise, and have no thousands separators")
    edges = sorted(set(edges))
    middle = [f"{low:.10g} to <{high:.10g}" for low, high in pairwise(edges)]
    bins = [f"<{edges[0]:.10g}", *middle, f"{edges[-1]:.10g} and up"]
    table = converted(
        table, name, lambda value: value and bins[bisect_right(edges, _number(value, name, decimal))]
    )
    return table, table.find(name) or name, bins


def _number(cell: str, what: str, decimal: str | None = None) -> float:
    value = parse_number(cell, what, decimal)
    if not math.isfinite(value):
        raise WorkbenchError(f"the {what} {cell!r} is not a number; leave the cell blank if it is unknown")
    return value


def _check_present(table: Table, name: str, value: str) -> None:
    """Refuse a value that no row has: it would match nothing, and nobody would know."""
    present = {item for cell in set(table.column(name)) for item in (cell, *label_items(cell))}
    if value and fold(value) not in map(fold, present):
        raise WorkbenchError(f"no row has {value!r} in the column {name!r}{did_you_mean(value, present)}")
