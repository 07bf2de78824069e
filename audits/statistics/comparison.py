"""All the rows of a before/after comparison."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from audits.arrays import Indices
from audits.statistics.gaps import Gap, measure_gap
from audits.statistics.grouping import Grouping
from audits.statistics.rows import Finding, Outcomes, Row, cell_name, judge


@dataclass(frozen=True)
class Comparison:
    """The whole, and each group, class and class-by-group cell, before and after."""

    overall: Row
    groups: list[Row]
    classes: list[Row]
    cells: list[Row]
    gaps: list[Gap]

    @property
    def every_row(self) -> list[Row]:
        return [*self.classes, *self.groups, *self.cells, self.overall]

    @property
    def named_groups(self) -> list[Row]:
        """The groups that have images. Images without a group are not one."""
        return [row for row in self.groups if row.n and row.name is not None]

    @property
    def losing_classes(self) -> list[Row]:
        return [row for row in self.classes if row.finding in ("lost", "may have lost")]

    def found(self, finding: Finding) -> list[Row]:
        return [row for row in self.every_row if row.finding == finding]


def compare(
    images: Outcomes,
    labels: Indices,
    class_names: Sequence[str],
    groupings: Sequence[Grouping],
    seed: int = 0,
) -> Comparison:
    [overall] = images.rows(np.zeros(len(labels), np.int64), ["all"])
    judge([overall])
    classes = judge(images.classes(labels, class_names))
    _balance(overall, classes)
    groups, cells, gaps = [], [], []
    for grouping in groupings:
        rows = images.groups(grouping)
        its_cells = _cells(images, labels, class_names, grouping)
        _balance_groups(rows, its_cells)
        gaps.append(measure_gap(grouping.title, rows, images.by_cluster(grouping.codes, len(rows)), seed))
        groups += rows
        cells += its_cells
    return Comparison(overall, judge(groups), classes, judge(cells), [gap for gap in gaps if gap])


def _cells(images: Outcomes, labels: Indices, class_names: Sequence[str], grouping: Grouping) -> list[Row]:
    present, codes = np.unique(labels * len(grouping.names) + grouping.codes, return_inverse=True)
    members = [(class_names[c], grouping.names[g]) for c, g in zip(*divmod(present, len(grouping.names)))]
    rows = images.rows(codes, [cell_name(*member) for member in members])
    for row, (label, group) in zip(rows, members):
        row.by, row.label, row.group = grouping.title, label, group
    return rows


def _balance_groups(groups: list[Row], cells: list[Row]) -> None:
    """Groups with different mixes of classes are comparable on the classes that all of them have."""
    named = {row.name: row for row in groups if row.n and row.name is not None}
    cells = [cell for cell in cells if cell.n and cell.group in named]
    groups_with = Counter(cell.label for cell in cells)
    shared: dict[str | None, list[Row]] = {}
    for cell in cells:
        if groups_with[cell.label] == len(named):
            shared.setdefault(cell.group, []).append(cell)
    for name, row in named.items():
        _balance(row, shared.get(name, []))


def _balance(row: Row, parts: list[Row]) -> None:
    if parts := [part for part in parts if part.n]:
        row.balanced_before = sum(part.correct_before / part.n for part in parts) / len(parts)
        row.balanced_after = sum(part.correct_after / part.n for part in parts) / len(parts)
