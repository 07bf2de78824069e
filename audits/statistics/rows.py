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
_FEW_CLUSTERS = 10


@dataclass(slots=True)
class Row:
    """audit.schema.json describes the fields. A rate of no images is None, never 0."""

    name: str | None
    n: int
    correct_before: int
    correct_after: int
    fixed: int
    broken: int
    skipped: int
    accuracy_before: float | None
    accuracy_after: float | None
    change: float | None
    interval_before: Interval | None
    interval_after: Interval | None
    change_interval: Interval | None
    p: float
    p_holm: float = 1.0
    finding: Finding | None = None
    clusters: int | None = None
    by: str | None = None
    group: str | None = None
    label: str | None = None
    balanced_before: float | None = None
    balanced_after: float | None = None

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
        rates = np.stack([before, after, fixed - broken], axis=1) / np.maximum(n, 1)[:, None]
        intervals = np.stack(
            [
                wilson(before * worth[0], n * worth[0], z),
                wilson(after * worth[1], n * worth[1], z),
                bonett_price(fixed * worth[2], broken * worth[2], n * worth[2], z),
            ],
            axis=1,
        )
        whole = np.stack([n, before, after, fixed, broken, skipped], axis=1).tolist()
        rows = []
        for name, own, rate, bounds, own_p in zip(
            names, whole, rates.tolist(), intervals.tolist(), p.tolist()
        ):
            derived = [*rate, *map(tuple, bounds)] if own[0] else [None] * 6
            rows.append(Row(name, *[*own, *derived, own_p]))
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


def _shows_loss(row: Row, interval: Interval) -> bool:
    """A few clusters cannot show even a collapse, so their images are then asked too."""
    is_untestable = row.clusters is not None and row.clusters < _FEW_CLUSTERS and row.broken > row.fixed
    return interval[1] < 0 or (is_untestable and bool(bonett_price(row.fixed, row.broken, row.n)[1] < 0))


def judge(rows: list[Row]) -> list[Row]:
    """Drop empty rows, and give the rest of one kind Holm's correction and their finding."""
    tested = [row for row in rows if row.n]
    for row, adjusted in zip(tested, holm(np.array([row.p for row in tested])).tolist()):
        row.p_holm = adjusted
        if adjusted < ALPHA:
            row.finding = "gained" if row.fixed > row.broken else "lost"
        elif row.change_interval and _shows_loss(row, row.change_interval):
            row.finding = "may have lost"
    return [row for row in rows if row.n or row.skipped]
