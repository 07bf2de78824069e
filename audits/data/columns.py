"""Changing a table as the options ask: joins, renamed values, row filters and bins."""

import operator
import re
from bisect import bisect_right
from collections.abc import Collection, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from audits.data.labels import label_cell, label_items
from audits.data.manifests import read_manifest
from audits.data.values import column_numbers, meant_key, number, value_key, without_unknowns
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.tables import Table
from descriptor_store.common.text import did_you_mean, fold

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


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


def mapped(table: Table, rules: Sequence[str]) -> Table:
    """Apply `COLUMN:OLD=NEW` rules, all at once, so that two values can trade names."""
    changes: dict[str, dict[str, str]] = {}
    for name, old, new in map(_map_rule, rules):
        _check_present(table, name, old)
        changes.setdefault(fold(name), {})[value_key(old)] = new
    for name, change in changes.items():
        table = table.converted(name, partial(_renamed, change))
    return table


def meant_values(rules: Sequence[str]) -> frozenset[str]:
    """The keys of the values that `--map` rules write."""
    return frozenset(meant_key(name, new) for name, _, new in map(_map_rule, rules))


def _map_rule(rule: str) -> tuple[str, str, str]:
    match = re.fullmatch(r"([^:]+):([^=]*)=(.*)", rule)
    if not match:
        raise WorkbenchError(f"--map {rule!r} should look like place:0=land")
    return match[1], match[2], match[3].strip()


def _renamed(change: dict[str, str], cell: str) -> str:
    items = label_items(cell)
    if value_key(cell) in change or not any(value_key(item) in change for item in items):
        return change.get(value_key(cell), cell)
    return label_cell([change.get(value_key(item), item) for item in items])


def matching_rows(table: Table, condition: str, meant: Collection[str], decimal: str | None) -> list[bool]:
    """Rows for which `COLUMN=A|B`, `COLUMN!=A` or a comparison such as `income<500` holds."""
    match = re.fullmatch(r"(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*)", condition)
    if not match:
        raise WorkbenchError(f"--where {condition!r} should look like split=test, split!=train or income<500")
    name, sign, wanted = match.groups()
    if sign in _COMPARISONS:
        bound = number(wanted, "bound", decimal)
        numbers = column_numbers(without_unknowns(table, name, meant)[0], name, decimal)
        return [value is not None and _COMPARISONS[sign](value, bound) for value in numbers]
    for value in wanted.split("|"):
        _check_present(table, name, value)
    choices = set(map(value_key, wanted.split("|")))

    def holds(cell: str) -> bool:
        is_chosen = not choices.isdisjoint(map(value_key, [cell, *(label_items(cell) or [""])]))
        return is_chosen != (sign == "!=")

    return table.per_cell(name, holds)


def binned(
    table: Table, rule: str, meant: Collection[str], decimal: str | None
) -> tuple[Table, str, list[str], list[str]]:
    """Apply `COLUMN=EDGE,EDGE` or `COLUMN=q4` (quantiles). Also gives the header, the bins and notes."""
    name, _, spec = rule.rpartition("=")
    if not name or not spec:
        raise WorkbenchError(f"--bins {rule!r} should look like income=200,700,2000 or income=q4")
    table, notes = without_unknowns(table, name, meant)
    numbers = column_numbers(table, name, decimal)
    if quantiles := re.fullmatch(r"[qQ]([2-9]|[1-9]\d)", spec):
        known = [value for value in numbers if value is not None] or [0.0]
        edges = np.quantile(known, np.linspace(0, 1, int(quantiles[1]) + 1)[1:-1], method="higher").tolist()
    else:
        edges = [number(edge, "bin edge", decimal) for edge in spec.split(",")]
        if edges != sorted(edges):
            raise WorkbenchError(f"--bins {rule!r}: the edges must rise, and have no thousands separators")
    edges = sorted(set(edges))
    middle = [f"{low:.10g} to <{high:.10g}" for low, high in pairwise(edges)]
    bins = [f"<{edges[0]:.10g}", *middle, f"{edges[-1]:.10g} and up"]
    cells = ["" if value is None else bins[bisect_right(edges, value)] for value in numbers]
    return table.with_column(name, cells), table.find(name) or name, bins, notes


def _check_present(table: Table, name: str, value: str) -> None:
    """Refuse a value that no row has: it would match nothing, and nobody would know."""
    present = {item for cell in set(table.column(name)) for item in (cell, *label_items(cell))}
    if value and value_key(value) not in map(value_key, present):
        raise WorkbenchError(f"no row has {value!r} in the column {name!r}{did_you_mean(value, present)}")
