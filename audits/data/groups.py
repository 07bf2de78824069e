"""Groups of images, from columns and their crossings. Nobody's group is ever guessed."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from audits.data.dataset import Dataset, factorize
from audits.data.values import value_key, without_unknowns
from audits.statistics.grouping import CROSS, Grouping
from descriptor_store.common import limits
from descriptor_store.common.errors import located
from descriptor_store.common.text import fold, natural_key


def groupings(data: Dataset, by: Sequence[str]) -> list[Grouping]:
    """Each column's groups, then every crossing. The last is the finest."""
    with located(data.origin):
        singles = list({data.table.find(name): _known_groups(data, name) for name in by}.values())
        limits.check_limit(len(singles), limits.GROUP_COLUMNS, "--by columns")
        found = []
        for size in range(1, len(singles) + 1):
            for parts in combinations(singles, size):
                with located(f"--by {CROSS.join(part.title for part in parts)}"):
                    crossing = parts[0] if size == 1 else _crossed(parts)
                    limits.check_limit(crossing.blank, limits.GROUPS, "groups (numbers need --bins)")
                found.append(crossing)
    return found


def _known_groups(data: Dataset, column: str) -> Grouping:
    """A column's groups, with one for each number and none for the unknown."""
    table, notes = without_unknowns(data.table, data.table.find(column) or column, data.meant)
    grouping = column_groups(replace(data, table=table), column, _group_key)
    return replace(grouping, notes=(*notes, *grouping.notes))


def _group_key(cell: str) -> str:
    """The cell as it is compared: 2.50 is 2.5. `--map` tells them apart, for codes such as 1.1 and 1.10."""
    return re.sub(r"^([+-]?\d+)[.,]([1-9])0?$", r"\1.\2", value_key(cell))


def column_groups(data: Dataset, column: str, key: Callable[[str], str] = fold) -> Grouping:
    """A column's groups. Values with the same `key` take the commonest spelling."""
    values, cells = factorize(data.table.column(column))
    header = data.table.find(column) or column
    spelling: dict[str, str] = {}
    for index in np.argsort(-np.bincount(cells), kind="stable").tolist():
        spelling.setdefault(key(values[index]), values[index])
    names = sorted((name for name in spelling.values() if key(name)), key=natural_key)
    if header in data.orders:
        names.sort(key=data.orders[header].index)
    position = {key(name): index for index, name in enumerate(names)}
    codes = np.array([position[key(value)] if key(value) else len(names) for value in values])[cells]
    merged = [
        (value, spelling[key(value)]) for value in values if key(value) and spelling[key(value)] != value
    ]
    more = f", and likewise {len(merged) - 1:,} more" if len(merged) > 1 else ""
    notes = [f"In {header!r}, {merged[0][0]!r} counts as {merged[0][1]!r}{more}."] if merged else []
    lookalikes: dict[str, str] = {}
    for name in names[: limits.GROUPS]:
        letters = "".join(c for c in unicodedata.normalize("NFD", fold(name)) if c.isalnum() or c in "<>+")
        if letters.isalpha() and (other := lookalikes.setdefault(letters, name)) != name and len(notes) < 3:
            notes.append(f"In {header!r}, {other!r} and {name!r} are separate groups; --map can join them.")
    return Grouping((header,), [*names, None], codes, tuple(notes))


def _crossed(parts: Sequence[Grouping]) -> Grouping:
    shape = [len(part.names) for part in parts]
    complete = np.logical_and.reduce([part.codes != part.blank for part in parts])
    present, position = np.unique(
        np.ravel_multi_index([p.codes[complete] for p in parts], shape), return_inverse=True
    )
    codes = np.full(len(complete), len(present))
    codes[complete] = position
    members = zip(*np.unravel_index(present, shape))
    names = [CROSS.join(str(part.names[code]) for part, code in zip(parts, member)) for member in members]
    return Grouping(tuple(part.title for part in parts), [*names, None], codes)
