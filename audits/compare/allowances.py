"""Losses that a team accepts in return for a gain."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from audits.statistics.comparison import Comparison
from audits.statistics.grouping import CROSS, NO_GROUP
from audits.statistics.paired import ALPHA, mcnemar
from audits.statistics.rows import Row
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.text import did_you_mean, fold, listing

Kind = Literal["class", "group", "cell", "overall"]
# The largest loss of each named row, from 0 to 1. The name None, or a number alone, stands for every class.
Allowed = float | Mapping[str | None, float]


@dataclass(frozen=True)
class Allowance:
    """The largest loss that the gate lets pass in one row or, without a `name`, in any class.

    A name that several columns have is `COLUMN:NAME`.
    """

    kind: Kind
    name: str | None
    loss: float

    def __str__(self) -> str:
        where = "the whole" if self.kind == "overall" else f"the {self.kind} {self.name!r}"
        return f"up to {100 * self.loss:g} points in {where if self.name else 'any class'}"

    def covers(self, row: Row) -> bool:
        """A class's or a group's allowance also covers its cells, up to the same size."""
        if -(row.change or 0) > self.loss + 1e-12:
            return False
        if self.kind == "class":
            return row.label is not None and self.name in (None, row.label)
        if self.kind == "group":
            return row.by is not None and self.name in _names(row, row.group or NO_GROUP)
        return _kind(row) == self.kind and self.name in _names(row, row.title)


def allowances_in(rows: Comparison, allowed: Allowed | None) -> list[Allowance]:
    """Find the rows that were named. `class:NAME` and `group:NAME` tell apart two of one name."""
    losses = allowed if isinstance(allowed, Mapping) else {} if allowed is None else {None: allowed}
    if not all(0 <= loss <= 1 for loss in losses.values()):
        raise WorkbenchError("an allowed loss must lie between 0 and 100 points")
    return [
        Allowance("class", None, loss) if name is None else Allowance(*_find(rows, name), loss)
        for name, loss in losses.items()
    ]


def allowance_lines(allowances: list[Allowance]) -> list[str]:
    return [f"The gate allows a loss of {listing([*map(str, allowances)], 20)}."] if allowances else []


def is_allowed(row: Row, rows: Comparison, allowances: list[Allowance]) -> bool:
    """Whether an allowance covers a row that lost.

    Images without a group are no group: their loss is allowed where it is that of allowed classes.
    """
    # A named class's allowance stands in place of the one for any class.
    is_named = any(allowance.kind == "class" and allowance.name == row.label for allowance in allowances)
    if any(allowance.covers(row) for allowance in allowances if allowance.name or not is_named):
        return True
    if not (excused := excused_cells(row, rows, allowances)):
        return False
    fixed = row.fixed - sum(cell.fixed for cell in excused)
    broken = row.broken - sum(cell.broken for cell in excused)
    return fixed >= broken or bool(mcnemar(np.array(fixed), np.array(broken)) / 2 > ALPHA)


def excused_cells(row: Row, rows: Comparison, allowances: list[Allowance]) -> list[Row]:
    """The parts of a row of images without a group whose loss is allowed. Other rows have none."""
    if _kind(row) != "group" or row.name is not None:
        return []
    cells = [cell for cell in rows.cells if (cell.by, cell.group) == (row.by, None)]
    return [cell for cell in cells if cell.broken > cell.fixed and is_allowed(cell, rows, allowances)]


def _kind(row: Row) -> Kind:
    if row.by is None:
        return "overall" if row.label is None else "class"
    return "group" if row.label is None else "cell"


def _names(row: Row, name: str) -> list[str]:
    return [name, f"{row.by}:{name}"] if row.by else [name]


def _find(rows: Comparison, name: str) -> tuple[Kind, str]:
    def key(text: str) -> str:
        return fold(text.replace(CROSS, " x "))

    def is_called(row: Row) -> bool:
        plain = ["overall"] if row is rows.overall else _names(row, row.title)
        return wanted in map(key, [*plain, *(f"{_kind(row)}:{each}" for each in _names(row, row.title))])

    wanted = key(name)
    # There can be 100,000 cells.
    found = [*filter(is_called, (*rows.classes, *rows.groups, rows.overall))] or [
        *filter(is_called, rows.cells)
    ]
    if not found:
        hint = did_you_mean(name, [row.title for row in (*rows.classes, *rows.groups)])
        raise WorkbenchError(f"--allow-loss: no audited class, group or cell is called {name!r}{hint}")
    if len(found) > 1:
        choices = " or ".join(sorted(f"'{row.by or _kind(row)}:{row.title}'" for row in found))
        raise WorkbenchError(f"--allow-loss: several rows are called {name!r}; write {choices}")
    [row] = found
    has_namesake = any(other.name == row.name and other.by != row.by for other in (*rows.groups, *rows.cells))
    return _kind(row), _names(row, row.title)[-1] if has_namesake else row.title
