"""What a change that is not saved would do on dev."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from audits.arrays import Mask
from audits.holdout.dev import DevSet, Scored
from audits.statistics.grouping import CROSS
from descriptor_store.authoring.proposal import Effect
from descriptor_store.common.text import counted, listing
from descriptor_store.pack import Pack

# A class, and a group of the first grouping if the image has one.
Cell = tuple[str, str | None]


@dataclass(frozen=True)
class Flips:
    """The dev images that a change fixes and breaks, counted by cell, out of `n`."""

    fixed: Counter[Cell]
    broken: Counter[Cell]
    n: int

    @property
    def classes(self) -> Counter[str]:
        """The net change of each class that moves."""
        return self._net(0)

    @property
    def groups(self) -> Counter[str]:
        return self._net(1)

    def effect(self, version: int) -> Effect:
        """The form that is kept with a proposal."""
        gain, harm = (100 * cells.total() / self.n for cells in (self.fixed, self.broken))
        return Effect(gain, harm, f"Fixes {_where(self.fixed)}, breaks {_where(self.broken)}.", version)

    def _net(self, part: int) -> Counter[str]:
        net: Counter[str] = Counter()
        for cell in {**self.fixed, **self.broken}:
            if name := cell[part]:
                net[name] += self.fixed[cell] - self.broken[cell]
        return Counter({name: count for name, count in net.items() if count})


def measure_flips(dev: DevSet, scored: Scored, changed: Pack) -> Flips:
    classes, labels = dev.match(changed, scored.pack)
    was_right = labels.is_right(classes.of_before[scored.winners.classes])
    is_right = labels.is_right(dev.score(changed, scored).winners.classes)
    grouping = dev.groupings[0] if dev.groupings else None

    def cells(images: Mask) -> Counter[Cell]:
        return Counter(
            (
                classes.names[labels.classes[image]],
                grouping.names[grouping.codes[image]] if grouping else None,
            )
            for image in np.flatnonzero(images)
        )

    return Flips(cells(is_right & ~was_right), cells(was_right & ~is_right), len(is_right))


def _where(cells: Counter[Cell]) -> str:
    parts = [f"{CROSS.join(filter(None, cell))} {count:,}" for cell, count in cells.most_common()]
    return counted(cells.total(), "image") + (f" ({listing(parts, 3)})" if parts else "")
