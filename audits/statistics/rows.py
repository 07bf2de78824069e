"""One row of an audit: a set of images, its four counts, and what follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from audits.arrays import Indices
from audits.statistics.clusters import ClusterCounts
from audits.statistics.grouping import CROSS, NO_GROUP, Grouping
from audits.statistics.paired import (
    ALPHA,
    BROKEN,
    FIXED,
    RIGHT,
    Z,
    bonett_price,
    holm,
    mcnemar,
    tally,
    wilson,
)

Interval = tuple[float, float]
Finding = Literal["gained", "lost", "may have lost"]
LARGE_LOSS = 0.05
_FEW_CLUSTERS = 10
# For "may have lost": how many false alarms the rows of one kind may raise among them, on average.
_GROUP_ALARMS, _CLASS_ALARMS, _CELL_ALARMS = 0.5, 0.05, 0.025


@dataclass(slots=True)
class Row:
    """A set of images before and after. audit.schema.json has the fields. A rate of no images is None."""

    name: str | None
    n: int
    correct_before: int
    correct_after: int
    fixed: int
    broken: int
    skipped: int
    accuracy_before: float | None = None
    accuracy_after: float | None = None
    change: float | None = None
    interval_before: Interval | None = None
    interval_after: Interval | None = None
    change_interval: Interval | None = None
    p: float = 1.0
    p_holm: float = 1.0
    finding: Finding | None = None
    clusters: int | None = None
    by: str | None = None
    group: str | None = None
    label: str | None = None
    balanced_before: float | None = None
    balanced_after: float | None = None
    precision_before: float | None = None
    precision_after: float | None = None

    @property
    def title(self) -> str:
        return self.name or NO_GROUP

    def to_json(self) -> dict[str, Any]:
        # There can be 100,000 rows, and `asdict` is slow.
        values = ((name, getattr(self, name)) for name in self.__match_args__)
        return {name: list(value) if type(value) is tuple else value for name, value in values}


@dataclass(frozen=True)
class Outcomes:
    """What became of each image. Those with an outcome of -1 were skipped."""

    outcome: Indices
    clusters: Indices | None = None

    def rows(self, codes: Indices, names: Sequence[str | None]) -> list[Row]:
        """A row for each name, over the images whose code is its position."""
        seen = self.outcome >= 0
        skipped = np.bincount(codes[~seen], minlength=len(names))
        counts = tally(codes[seen], self.outcome[seen], len(names))
        n, fixed, broken = counts.sum(axis=1), counts[:, FIXED], counts[:, BROKEN]
        before, after = counts[:, RIGHT] + broken, counts[:, RIGHT] + fixed
        if clustered := self.by_cluster(codes, len(names)):
            z, p = clustered.critical_values(), clustered.sign_flip_p()
            worth = [clustered.worth(values) for values in ((0, 0, 1, 1), (0, 1, 0, 1), (0, 1, -1, 0))]
        else:
            z, p, worth = np.array(Z), mcnemar(fixed, broken), [np.ones(len(names))] * 3
        rows = [
            Row(
                name,
                n=size,
                correct_before=was,
                correct_after=now,
                fixed=up,
                broken=down,
                skipped=lost,
                p=chance,
            )
            for name, size, was, now, up, down, lost, chance in zip(
                names, *(column.tolist() for column in (n, before, after, fixed, broken, skipped, p))
            )
        ]
        intervals = (
            wilson(before * worth[0], n * worth[0], z),
            wilson(after * worth[1], n * worth[1], z),
            bonett_price(fixed * worth[2], broken * worth[2], n * worth[2], z),
        )
        for row, *bounds in zip(rows, *(interval.tolist() for interval in intervals)):
            if row.n:
                row.accuracy_before, row.accuracy_after = (
                    row.correct_before / row.n,
                    row.correct_after / row.n,
                )
                row.change = (row.fixed - row.broken) / row.n
                row.interval_before, row.interval_after, row.change_interval = map(tuple, bounds)
        if clustered:
            for row, count in zip(rows, clustered.per_row.tolist()):
                row.clusters = count
        return rows

    def classes(self, labels: Indices, names: Sequence[str]) -> list[Row]:
        rows = self.rows(labels, names)
        for row in rows:
            row.label = row.name
        return rows

    def groups(self, grouping: Grouping) -> list[Row]:
        rows = self.rows(grouping.codes, grouping.names)
        for row in rows:
            row.by, row.group = grouping.title, row.name
        return rows

    def by_cluster(self, codes: Indices, row_count: int) -> ClusterCounts | None:
        if self.clusters is None:
            return None
        seen = self.outcome >= 0
        return ClusterCounts.of(codes[seen], self.clusters[seen], self.outcome[seen], row_count)


def cell_name(label: str, group: str | None) -> str:
    return f"{label}{CROSS}{group or NO_GROUP}"


def judge(rows: list[Row]) -> list[Row]:
    """Drop empty rows, and give the rest, which are of one kind, Holm's correction and their finding."""
    tested = [row for row in rows if row.n]
    level = _level_of_doubt(tested)
    for row, adjusted in zip(tested, holm(np.array([row.p for row in tested])).tolist()):
        row.p_holm = adjusted
        if adjusted < ALPHA:
            row.finding = "gained" if row.fixed > row.broken else "lost"
        elif row.broken - row.fixed >= LARGE_LOSS * row.n - 1e-9 and _one_sided_p(row) <= level:
            row.finding = "may have lost"
    return [row for row in rows if row.n or row.skipped]


def _level_of_doubt(rows: list[Row]) -> float:
    """The p at which a row may have lost. Rows with too few flips to reach it take no share (Tarone)."""
    if not rows:
        return ALPHA
    alarms = _GROUP_ALARMS if rows[0].label is None else _CLASS_ALARMS if rows[0].by is None else _CELL_ALARMS
    least_p = np.sort(0.5 ** np.array([row.fixed + row.broken for row in rows]))
    shares = np.arange(1, len(rows) + 1)
    levels = np.minimum(ALPHA, alarms / shares)
    return float(levels[np.argmax(np.searchsorted(least_p, levels, side="right") <= shares)])


def _one_sided_p(row: Row) -> float:
    """A few clusters cannot show even a collapse, so their images are then asked too."""
    if row.clusters is not None and row.clusters < _FEW_CLUSTERS:
        return min(row.p, float(mcnemar(np.array(row.fixed), np.array(row.broken)))) / 2
    return row.p / 2
